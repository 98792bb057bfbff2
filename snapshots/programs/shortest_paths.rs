// Floyd-Warshall on Vec<Vec<u32>>; a conditional store and saturating addition.
// check: 1 6 35 134
// runs: cpu
// bench: 700

#[inline(never)]
fn paths_kernel(dist: &mut Vec<Vec<u32>>) {
    let n = dist.len();
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                let through = dist[i][k].saturating_add(dist[k][j]);
                if through < dist[i][j] {
                    dist[i][j] = through;
                }
            }
        }
    }
}

fn noise(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |k| ((k * 7919 + count) % 1009 + 1) as f64 / 1009.0)
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let edges: Vec<_> = noise(n * n).map(|x| if x > 0.6 { u32::MAX } else { (x * 5000.0) as u32 }).collect();
    let mut dist = edges.chunks(n).map(<[u32]>::to_vec).collect();
    let start = std::time::Instant::now();
    paths_kernel(&mut dist);
    let seconds = start.elapsed().as_secs_f64();
    for value in dist.concat().iter().step_by(dist.concat().len() / 20000 * 10 + 1) {
        println!("{value:?}");
    }
    eprintln!("kernel_seconds {seconds:.6}");
}
