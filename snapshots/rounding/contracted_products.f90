! Sums of two products, a product with two uses, differences, and a stencil whose products LLVM may reuse.
! check: 5 301
! runs: cpu
module sums
  implicit none
contains
  subroutine mix_kernel(n, x, y, a, b, p, q)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n, n), y(n, n)
    real(8), intent(in) :: a(n, n), b(n, n), p, q
    real(8) :: shared
    integer :: i, j
    do j = 1, n
      do i = 1, n
        shared = a(i, j) * b(i, j)
        x(i, j) = (p * a(i, j) + q * b(i, j)) - x(i, j) * q + shared
        y(i, j) = y(i, j) * p - shared
      end do
    end do
  end subroutine

  subroutine smooth(n, x, a)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(:, :)
    real(8), intent(in) :: a(:, :)
    integer :: i, j
    do j = 1, n
      do i = 2, n - 1
        x(i, j) = 0.3d0 * x(i - 1, j) + 0.3d0 * a(i, j) + 0.3d0 * a(i + 1, j)
      end do
    end do
  end subroutine
end module

program contracted_products
  use sums
  implicit none
  real(8), allocatable :: x(:, :), y(:, :), a(:, :), b(:, :)
  character(16) :: argument
  integer :: n, k
  call get_command_argument(1, argument)
  read (argument, *) n
  a = reshape([(mod(31 * k, 67) / 7d0, k = 1, n * n)], [n, n])
  b = a / 3 + 1
  x = b / 7
  y = a / 11
  !dir$ noinline
  call mix_kernel(n, x, y, a, b, 0.3d0, 0.7d0)
  print *, iparity(transfer(x, [0_8])), iparity(transfer(y, [0_8]))
  !dir$ noinline
  call smooth(n, x, a)
  print *, iparity(transfer(x, [0_8]))
end program
