! Symmetric rank-k update in the old style; assumed-size dummies, leading dimensions, labelled loops, zeros skipped.
! check: 1 6 37 133
! runs: cpu
! bench: 1200
subroutine update_kernel(n, k, alpha, a, lda, c, ldc)
  integer n, k, lda, ldc, i, j, l
  double precision alpha, temp, a(lda, *), c(ldc, *)
  do 30 j = 1, n
    do 20 l = 1, k
      if (a(j, l) .ne. 0d0) then
        temp = alpha * a(j, l)
        do 10 i = j, n
          c(i, j) = c(i, j) + temp * a(i, l)
10      continue
      end if
20  continue
30 continue
end

program main
  use iso_fortran_env, only: error_unit
  implicit none
  real(8), allocatable :: a(:), c(:)
  real(8), allocatable :: values(:)
  integer :: n, k
  integer(8) :: t0, t1, rate
  character(32) :: arg
  call get_command_argument(1, arg)
  read (arg, *) n
  a = max(noise((n + 2) * (n + 1)) - 0.05d0, 0d0)
  c = noise((n + 3) * n)
  call system_clock(t0, rate)
  !dir$ noinline
  call update_kernel(n, n + 1, 0.7d0, a, n + 2, c, n + 3)
  call system_clock(t1)
  values = pack(c, .true.)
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
