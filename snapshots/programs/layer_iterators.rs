// A dense layer with ReLU in iterator style; chunks_exact, zip, map and sum, and no subscripts.
// check: 1 7 34 133
// runs: cpu
// bench: 900

#[inline(never)]
fn layer_kernel(inputs: &[f32], weights: &[f32], bias: &[f32], outputs: &mut [f32], width: usize) {
    for (input, output) in inputs.chunks_exact(width).zip(outputs.chunks_exact_mut(bias.len())) {
        for ((out, row), b) in output.iter_mut().zip(weights.chunks_exact(width)).zip(bias) {
            let dot: f32 = row.iter().zip(input).map(|(w, x)| w * x).sum();
            *out = (dot + b).max(0.0);
        }
    }
}

fn noise(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |k| ((k * 7919 + count) % 1009 + 1) as f64 / 1009.0)
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let centred = |count| noise(count).map(|x| x as f32 - 0.4).collect::<Vec<_>>();
    let (inputs, weights, bias) = (centred(n * (n + 2)), centred((n + 1) * (n + 2)), centred(n + 1));
    let mut outputs = vec![0.0; n * (n + 1)];
    let start = std::time::Instant::now();
    layer_kernel(&inputs, &weights, &bias, &mut outputs, n + 2);
    let seconds = start.elapsed().as_secs_f64();
    for value in outputs.iter().step_by(outputs.len() / 20000 * 10 + 1) {
        println!("{value:?}");
    }
    eprintln!("kernel_seconds {seconds:.6}");
}
