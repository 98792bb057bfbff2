! flang hoists the loop-invariant product out of the loop over i and rounds it, so it must not be fused.
! runs: cpu
! check: 7 300
module outer_sum
  implicit none
contains
  subroutine add_kernel(n, output, input, weights, factor)
    integer, intent(in) :: n
    real(8), intent(out) :: output(n, n)
    real(8), intent(in) :: input(n, n), weights(n), factor
    integer :: i, j
    do j = 1, n
      do i = 1, n
        output(i, j) = input(i, j) + factor * weights(j)
      end do
    end do
  end subroutine
end module

program default_contraction
  use outer_sum
  use iso_fortran_env, only: error_unit
  implicit none
  real(8), allocatable :: output(:, :), input(:, :), weights(:)
  real(8) :: start_time, end_time
  character(16) :: argument
  integer :: n, k
  call get_command_argument(1, argument)
  read (argument, *) n
  allocate (output(n, n))
  input = reshape([(mod(31 * k, 67) / 7d0, k = 1, n * n)], [n, n])
  weights = [(mod(k, 17) / 3d0, k = 1, n)]
  call cpu_time(start_time)
  !dir$ noinline
  call add_kernel(n, output, input, weights, 0.3d0)
  call cpu_time(end_time)
  write (error_unit, '(a,f12.6)') 'kernel_seconds ', end_time - start_time
  write (*, '(es25.16e3)') output
  deallocate (output, input, weights)
end program
