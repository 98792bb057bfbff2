// A max-min product by `f32::max` and `f32::min`, on data with NaNs and infinities, and constants that decimals round.
// check: 1 7 70
// runs: cpu sim
// bench: 700

#[inline(never)]
fn widest_kernel(c: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        for k in 0..n {
            for j in 0..n {
                c[i * n + j] = c[i * n + j].max((a[i * n + k] * 0.1).min(b[k * n + j] + 1.0 / 3.0));
            }
        }
    }
}

fn noise(count: usize, seed: usize) -> Vec<f32> {
    let value = |k: usize| match (k * 7919 + seed) % 1009 {
        ..150 => f32::NAN,
        150..170 => f32::from_bits(0x7F80_0001),
        170..180 => f32::INFINITY,
        other => other as f32 / 100.0,
    };
    (0..count).map(value).collect()
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let (a, b, mut c) = (noise(n * n, 1), noise(n * n, 500), noise(n * n, 160));
    let start = std::time::Instant::now();
    widest_kernel(&mut c, &a, &b, n);
    let seconds = start.elapsed().as_secs_f64();
    for value in c.iter().step_by(c.len() / 20000 * 10 + 1) {
        println!("{value:?}");
    }
    eprintln!("kernel_seconds {seconds:.6}");
}
