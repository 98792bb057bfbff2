// A matrix product on slices; usize subscripts, a bounds check at each access.
// check: 1 7 37 70
// runs: cpu

#[inline(never)]
fn product_kernel(c: &mut [f64], a: &[f64], b: &[f64], n: usize) {
    for i in 0..n {
        for k in 0..n {
            for j in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let fill = |step: usize| (0..n * n).map(|at| (at * step % 23) as f64 / 7.0).collect::<Vec<_>>();
    let (a, b, mut c) = (fill(3), fill(5), fill(7));
    product_kernel(&mut c, &a, &b, n);
    println!("{c:?}");

    // With a slice that is too short, the panic comes after the same stores.
    std::panic::set_hook(Box::new(|panic| println!("{}", panic.payload_as_str().unwrap())));
    let short = std::panic::AssertUnwindSafe(|| product_kernel(&mut c, &a[..n * n - 1], &b, n));
    println!("{} {c:?}", std::panic::catch_unwind(short).is_err());
}
