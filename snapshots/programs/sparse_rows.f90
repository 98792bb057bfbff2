! CSR product with one-based row pointers, in a subroutine with assumed-size arrays.
! check: 1 6 40 139
! runs: cpu
subroutine csr_kernel(n, ia, ja, a, x, y)
  implicit none
  integer, intent(in) :: n, ia(n + 1), ja(*)
  real(8), intent(in) :: a(*), x(n)
  real(8), intent(out) :: y(n)
  integer :: i, k
  do i = 1, n
    y(i) = 0
    do k = ia(i), ia(i + 1) - 1
      y(i) = y(i) + a(k) * x(ja(k))
    end do
  end do
end subroutine

program main
  implicit none
  integer :: n, i, k
  integer, allocatable :: ia(:), ja(:)
  real(8), allocatable :: a(:), x(:), y(:)
  character(32) :: arg
  call get_command_argument(1, arg)
  read (arg, *) n
  allocate (ia(n + 1), y(n))
  ia(1) = 1
  do i = 1, n
    ia(i + 1) = ia(i) + mod(i * 5, 9)
  end do
  ja = [(mod(k * 37, n) + 1, k = 1, ia(n + 1))]
  a = [(1d0 / k, k = 1, ia(n + 1))]
  x = [(k / 3d0, k = 1, n)]
  !dir$ noinline
  call csr_kernel(n, ia, ja, a, x, y)
  print '(es24.16e3)', y
end program
