! Modified Gram-Schmidt; assumed-shape dummies, dot_product, sum and sqrt on column sections.
! check: 1 6 33 130
! runs: cpu
! bench: 900
module orthogonal
  implicit none
contains
  subroutine qr_kernel(q, r)
    real(8), intent(inout) :: q(:, :)
    real(8), intent(out) :: r(:, :)
    integer :: j, k
    r = 0
    do k = 1, size(q, 2)
      r(k, k) = sqrt(sum(q(:, k)**2))
      q(:, k) = q(:, k) / r(k, k)
      do j = k + 1, size(q, 2)
        r(k, j) = dot_product(q(:, k), q(:, j))
        q(:, j) = q(:, j) - r(k, j) * q(:, k)
      end do
    end do
  end subroutine
end module

program main
  use iso_fortran_env, only: error_unit
  use orthogonal
  implicit none
  real(8), allocatable :: q(:, :), r(:, :)
  real(8), allocatable :: values(:)
  integer :: n, k
  integer(8) :: t0, t1, rate
  character(32) :: arg
  call get_command_argument(1, arg)
  read (arg, *) n
  q = reshape(noise((n + 4) * n), [n + 4, n])
  do k = 1, n
    q(k, k) = q(k, k) + n
  end do
  allocate (r(n, n))
  call system_clock(t0, rate)
  !dir$ noinline
  call qr_kernel(q, r)
  call system_clock(t1)
  values = pack(r, .true.)
  print '(es24.16e3)', values(::size(values) / 20000 * 10 + 1)
  write (error_unit, '(a,es12.6)') 'kernel_seconds ', dble(t1 - t0) / rate
contains
  function noise(count)
    integer, intent(in) :: count
    real(8), allocatable :: noise(:)
    allocate (noise(count))
    do k = 1, count
      noise(k) = (mod(k * 7919_8 + count, 1009_8) + 1) / 1009d0
    end do
  end function
end program
