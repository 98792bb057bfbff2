// CSR product on slices, where every index is checked, and then one with a column past the end.
// check: 1 6 40 139
// runs: cpu

#[inline(never)]
fn sparse_kernel(start: &[usize], column: &[u32], value: &[f32], x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        let mut sum = 0.0;
        for p in start[i]..start[i + 1] {
            sum += value[p] * x[column[p] as usize];
        }
        y[i] = sum;
    }
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let start: Vec<_> = (0..=n).map(|i| 4 * i - i % 5).collect();
    let mut column: Vec<_> = (0..4 * n).map(|p| (p * 37 % n) as u32).collect();
    let value: Vec<_> = (0..4 * n).map(|p| 1.0 / (p + 1) as f32).collect();
    let (x, mut y) = (value[..n].to_vec(), vec![0.0; n]);
    sparse_kernel(&start, &column, &value, &x, &mut y);
    println!("{y:?}");
    column[2 * n] = n as u32;
    y.fill(-1.0);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| sparse_kernel(&start, &column, &value, &x, &mut y)));
    println!("{} {y:?}", outcome.is_ok());
}
