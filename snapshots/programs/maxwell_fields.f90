! Yee steps of Maxwell's equations in 2-D; allocatable components of a derived type, associate, array sections.
! check: 2 5 35 131
! runs: cpu
! bench: 900
module maxwell
  implicit none
  type fields
    real, allocatable :: ez(:, :), hx(:, :), hy(:, :)
    real :: courant = 0.4
  end type
contains
  subroutine yee_kernel(f, steps)
    type(fields), intent(inout) :: f
    integer, intent(in) :: steps
    integer :: t, n, m
    n = size(f%ez, 1)
    m = size(f%ez, 2)
    associate (ez => f%ez, hx => f%hx, hy => f%hy, c => f%courant)
      do t = 1, steps
        hx(:, :m-1) = hx(:, :m-1) - c * (ez(:, 2:) - ez(:, :m-1))
        hy(:n-1, :) = hy(:n-1, :) + c * (ez(2:, :) - ez(:n-1, :))
        ez(2:, 2:) = ez(2:, 2:) + c * (hy(2:, 2:) - hy(:n-1, 2:) - hx(2:, 2:) + hx(2:, :m-1))
      end do
    end associate
  end subroutine
end module

program main
  use iso_fortran_env, only: error_unit
  use maxwell
  implicit none
  type(fields) :: f
  real(8), allocatable :: values(:)
  integer :: n, k
  integer(8) :: t0, t1, rate
  character(32) :: arg
  call get_command_argument(1, arg)
  read (arg, *) n
  f%ez = reshape(real(noise(n * (n + 3))), [n, n + 3])
  f%hx = 0.5 * f%ez
  f%hy = 1 - f%ez
  call system_clock(t0, rate)
  !dir$ noinline
  call yee_kernel(f, n / 6 + 2)
  call system_clock(t1)
  values = pack(f%ez, .true.)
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
