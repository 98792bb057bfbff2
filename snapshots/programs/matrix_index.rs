// Matrix product through Index and IndexMut on a struct that holds a Vec; every subscript is bounds-checked.
// check: 1 7 36 131
// runs: cpu
// bench: 800
use std::ops::{Index, IndexMut};

struct Matrix {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;
    fn index(&self, (row, col): (usize, usize)) -> &f64 {
        &self.data[row * self.cols + col]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut f64 {
        &mut self.data[row * self.cols + col]
    }
}

#[inline(never)]
fn product_kernel(a: &Matrix, b: &Matrix, c: &mut Matrix) {
    assert_eq!(a.cols, b.rows);
    for i in 0..a.rows {
        for j in 0..b.cols {
            for k in 0..a.cols {
                c[(i, j)] += a[(i, k)] * b[(k, j)];
            }
        }
    }
}

fn noise(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |k| ((k * 7919 + count) % 1009 + 1) as f64 / 1009.0)
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let matrix = |rows, cols| Matrix { rows, cols, data: noise(rows * cols).collect() };
    let (a, b, mut c) = (matrix(n, n + 1), matrix(n + 1, n + 3), matrix(n, n + 3));
    let start = std::time::Instant::now();
    product_kernel(&a, &b, &mut c);
    let seconds = start.elapsed().as_secs_f64();
    for value in c.data.iter().step_by(c.data.len() / 20000 * 10 + 1) {
        println!("{value:?}");
    }
    eprintln!("kernel_seconds {seconds:.6}");
}
