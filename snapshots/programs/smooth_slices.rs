// Five-point smoothing over flat slices; inclusive ranges, buffers exchanged by mem::swap.
// check: 1 5 37 130
// runs: cpu
// bench: 1100

#[inline(never)]
fn smooth_kernel(grid: &mut Vec<f32>, spare: &mut Vec<f32>, width: usize, height: usize, steps: u32) {
    let pitch = width + 2;
    for _ in 0..steps {
        for y in 1..=height {
            for x in 1..=width {
                let at = y * pitch + x;
                spare[at] = 0.2 * (grid[at] + grid[at - 1] + grid[at + 1] + grid[at - pitch] + grid[at + pitch]);
            }
        }
        std::mem::swap(grid, spare);
    }
}

fn noise(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |k| ((k * 7919 + count) % 1009 + 1) as f64 / 1009.0)
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut grid: Vec<_> = noise((n + 5) * (n + 2)).map(|x| x as f32).collect();
    let mut spare = grid.clone();
    let start = std::time::Instant::now();
    smooth_kernel(&mut grid, &mut spare, n + 3, n, n as u32 / 8 + 2);
    let seconds = start.elapsed().as_secs_f64();
    for value in grid.iter().step_by(grid.len() / 20000 * 10 + 1) {
        println!("{value:?}");
    }
    eprintln!("kernel_seconds {seconds:.6}");
}
