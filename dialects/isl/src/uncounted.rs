//! Charges the attempt under way for the work that isl does not count, in programs linked with `--wrap` for the functions here.
//!
//! - A pivot is one operation however large its table is, and however wide its numbers, which integer cuts can widen
//!   without end. Every pivot reduces its rows by their greatest common divisor, so that is where both show.
//! - Each union of sets sorts their pieces, which is free however many there are.

use crate::context::{charge, exhaust_budget};
use crate::ffi::Raw;
use std::ffi::{c_int, c_uint, c_ulong};

/// A number with more digits, of 32 bits each, ends the attempt under way.
const MOST_DIGITS: usize = 6;

/// The start of imath's `mpz_t`.
#[repr(C)]
struct Integer {
    single: u32,
    digits: *const u32,
    allocated: c_uint,
    used: c_uint,
}

unsafe extern "C" {
    fn isl_mp_int_gcd(a: *const Integer, b: *const Integer, result: *mut Integer) -> c_int;
    fn isl_mp_int_set_uvalue(result: *mut Integer, value: c_ulong) -> c_int;
    fn __real_isl_seq_normalize(context: Raw, row: Raw, length: c_uint);
    fn __real_isl_seq_cmp(a: Raw, b: Raw, length: c_uint) -> c_int;
}

fn magnitude(digits: &[u32]) -> Option<u128> {
    (digits.len() <= 4).then(|| digits.iter().rfold(0, |high, &digit| high << 32 | u128::from(digit)))
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_isl_impz_gcd(result: *mut Integer, a: *const Integer, b: *const Integer) {
    let [x, y] = [a, b].map(|number| unsafe { std::slice::from_raw_parts((*number).digits, (*number).used as usize) });
    charge(1);
    if x.len().max(y.len()) > MOST_DIGITS {
        exhaust_budget();
    }
    match magnitude(x).zip(magnitude(y)).and_then(|(x, y)| gcd(x, y).try_into().ok()) {
        Some(divisor) => unsafe { isl_mp_int_set_uvalue(result, divisor) },
        None => unsafe { isl_mp_int_gcd(a, b, result) },
    };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_isl_seq_cmp(a: Raw, b: Raw, length: c_uint) -> c_int {
    charge(1);
    unsafe { __real_isl_seq_cmp(a, b, length) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_isl_seq_normalize(context: Raw, row: Raw, length: c_uint) {
    charge(1 + u64::from(length) / 8);
    unsafe { __real_isl_seq_normalize(context, row, length) }
}
