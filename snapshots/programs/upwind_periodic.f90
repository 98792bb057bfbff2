! Upwind advection on a torus; modulo neighbours from zero, merge on the wind's sign, do concurrent, an automatic copy.
! check: 1 5 36 129
! runs: cpu
! bench: 700
module advection
  implicit none
contains
  subroutine upwind_kernel(n, m, steps, wind, q)
    integer, intent(in) :: n, m, steps
    real(8), intent(in) :: wind(0:n-1, 0:m-1)
    real(8), intent(inout) :: q(0:n-1, 0:m-1)
    real(8) :: old(0:n-1, 0:m-1)
    integer :: i, j, t
    do t = 1, steps
      old = q
      do concurrent (j = 0:m-1, i = 0:n-1)
        q(i, j) = old(i, j) - 0.2d0 * (old(i, j) - old(i, modulo(j - 1, m))) - wind(i, j) * &
          merge(old(i, j) - old(modulo(i - 1, n), j), old(modulo(i + 1, n), j) - old(i, j), wind(i, j) > 0)
      end do
    end do
  end subroutine
end module

program main
  use iso_fortran_env, only: error_unit
  use advection
  implicit none
  real(8), allocatable :: wind(:), q(:)
  real(8), allocatable :: values(:)
  integer :: n, k
  integer(8) :: t0, t1, rate
  character(32) :: arg
  call get_command_argument(1, arg)
  read (arg, *) n
  q = noise(n * (n + 2))
  wind = q(size(q):1:-1) - 0.5d0
  call system_clock(t0, rate)
  !dir$ noinline
  call upwind_kernel(n, n + 2, n / 4 + 2, wind, q)
  call system_clock(t1)
  values = pack(q, .true.)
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
