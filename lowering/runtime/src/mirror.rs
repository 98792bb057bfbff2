//! A copy of memory of which it is not known how much is the program's array, or even exists.
//!
//! The system makes the copy, and so a page that cannot be read is passed over. Only the bytes that kernels have
//! changed are stored again, and those are the array's.

use crate::device::{Failure, Result};

/// No system has smaller pages.
const PAGE: usize = 4096;

/// Some of the program's bytes, and two staging buffers of that size.
pub struct Mirror {
    pub program: *mut u8,
    pub bytes: usize,
    pub device: u64,
    pub before: *mut u8,
    pub after: *mut u8,
}

/// Returns how many bytes were copied, which is 0 if the first cannot be read.
unsafe fn try_copy(to: *mut u8, from: *mut u8, bytes: usize) -> Result<usize> {
    let [to, from] = [to, from].map(|start| libc::iovec { iov_base: start.cast(), iov_len: bytes });
    // The local side is read with this thread's own rights. The remote side would refuse a device's mappings.
    let copied = unsafe { libc::process_vm_writev(libc::getpid(), &from, 1, &to, 1, 0) };
    usize::try_from(copied).or_else(|_| match std::io::Error::last_os_error() {
        error if error.raw_os_error() == Some(libc::EFAULT) => Ok(0),
        error => Err(Failure::Unavailable(format!("process_vm_writev: {error}"))),
    })
}

/// Copies what can be read, and puts zeros for the rest.
///
/// # Safety
/// `to` must hold the bytes.
pub unsafe fn copy_readable(to: *mut u8, from: *mut u8, bytes: usize) -> Result {
    let mut done = 0;
    while done < bytes {
        let (to, from, left) = (to.wrapping_add(done), from.wrapping_add(done), bytes - done);
        let page = left.min(PAGE - from.addr() % PAGE);
        // One page first: the system pins many of the target's pages before it finds that it cannot read.
        if unsafe { try_copy(to, from, page) }? < page {
            unsafe { to.write_bytes(0, page) };
            done += page;
        } else {
            done += page + unsafe { try_copy(to.add(page), from.wrapping_add(page), left - page) }?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_that_cannot_be_read_are_passed_over() {
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let (rights, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let start = libc::mmap(std::ptr::null_mut(), 5 * page, rights, kind, -1, 0).cast::<u8>();
            start.write_bytes(7, 5 * page);
            [0, 2, 4].iter().for_each(|at| _ = libc::mprotect(start.add(at * page).cast(), page, libc::PROT_NONE));
            let mut copy = vec![1; 5 * page - 30];
            copy_readable(copy.as_mut_ptr(), start.add(11), copy.len()).unwrap();
            assert!(copy.iter().zip(11..).all(|(&byte, at)| usize::from(byte) == at / page % 2 * 7));
        }
    }
}
