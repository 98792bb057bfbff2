! Time loops that assign to whole allocatables: in place, from a temporary, and ones that allocate or change the shape.
! check: 1 2 3 5 40 70
! runs: cpu sim
module sheets
  implicit none
  real(8), allocatable :: now(:, :), next(:, :)
contains
  subroutine copy_kernel(n, m, steps)
    integer, intent(in) :: n, m, steps
    integer :: t
    do t = 1, steps
      next(1:n, 1:m) = 0.25d0 * (now(0:n-1, 1:m) + now(2:n+1, 1:m) + now(1:n, 0:m-1) + now(1:n, 2:m+1))
      now = next
    end do
  end subroutine

  subroutine slope_kernel(level, slope, n, steps)
    real, allocatable, intent(inout) :: level(:, :), slope(:, :)
    integer, intent(in) :: n, steps
    integer :: t
    do t = 1, steps
      slope = level(3:n+2, :) - level(1:n, :)
      level(2:n+1, :) = level(2:n+1, :) + 0.125 * slope
    end do
  end subroutine

  subroutine shrink(level, steps)
    real, allocatable, intent(inout) :: level(:, :)
    integer, intent(in) :: steps
    integer :: t
    do t = 1, steps
      level = level(2:, :) + level(:size(level, 1) - 1, :)
    end do
  end subroutine
end module

program main
  use sheets
  implicit none
  real, allocatable :: level(:, :), slope(:, :)
  integer :: n, k, round
  character(16) :: argument
  call get_command_argument(1, argument)
  read (argument, *) n
  allocate (now(0:n+1, 0:n+4), next(0:n+1, 0:n+4))
  now = reshape([(mod(k * k, 97) / 7d0, k = 1, size(now))], shape(now))
  next = 1 - now
  level = real(now)
  !dir$ noinline
  call copy_kernel(n, n + 3, n / 8 + 1)
  ! `slope` is not allocated in the first round, and has another shape in the third.
  do round = 1, 4
    if (round == 3) slope = level
    !dir$ noinline
    call slope_kernel(level, slope, n, n / 8 + 1)
  end do
  !dir$ noinline
  call shrink(level, 4)
  print '(z16)', now, next, level, slope, shape(level), lbound(now)
end program
