//! The cache of the modules that the driver has compiled from PTX, and of their functions.

use super::driver::*;
use super::{context::Context, lock};
use crate::choice::{SetupCredit, estimate_module_load_ns};
use crate::device::{Launch, Result};
use crate::host;
use crate::stats::{self, Count};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: Handle,
    /// For a cooperative kernel, the number of its blocks that can be resident at once.
    pub max_block_count: Option<u32>,
}

#[derive(Default)]
struct Module {
    /// A failure is cached too, so PTX is compiled only once.
    handle: OnceLock<Result<Handle>>,
    credit: SetupCredit,
}

#[derive(Default)]
pub struct ModuleCache {
    modules_by_ptx: Mutex<BTreeMap<CString, Arc<Module>>>,
    addresses: Mutex<AddressCache>,
}

/// Keyed by the addresses of constants, which another library may reuse after `dlclose`.
#[derive(Default)]
struct AddressCache {
    unloaded_library_count: u64,
    modules: BTreeMap<usize, Arc<Module>>,
    functions: BTreeMap<usize, Function>,
}

impl ModuleCache {
    /// Clears the cached addresses if a library has been unloaded since the last call.
    pub fn invalidate_stale_addresses(&self) {
        // The loader's lock is taken first: a library's constructor may run a nest.
        let unloaded_library_count = host::count_unloaded_libraries();
        let mut addresses = lock(&self.addresses);
        if addresses.unloaded_library_count < unloaded_library_count {
            *addresses = AddressCache { unloaded_library_count, ..AddressCache::default() };
        }
    }

    fn find_module(&self, ptx: *const std::ffi::c_char) -> Arc<Module> {
        // SAFETY: the compiler emits `ptx` as a null-terminated constant.
        let find_by_text =
            || lock(&self.modules_by_ptx).entry(unsafe { CStr::from_ptr(ptx) }.into()).or_default().clone();
        lock(&self.addresses).modules.entry(ptx.addr()).or_insert_with(find_by_text).clone()
    }

    /// Returns true if the module of `launch` is loaded, or if `savings_ns` amortizes its compilation.
    /// The cost of the first module is part of the driver's start-up.
    pub fn is_load_profitable(&self, launch: &Launch, savings_ns: i64) -> bool {
        let module = self.find_module(launch.kernel.ptx);
        // SAFETY: as in `find_module`.
        let cost_ns = || estimate_module_load_ns(unsafe { libc::strlen(launch.kernel.ptx) });
        module.handle.get().is_some()
            || lock(&self.modules_by_ptx).len() == 1
            || module.credit.try_amortize(cost_ns(), savings_ns)
    }

    /// Loads the kernel's module if necessary. Only threads that need the same module wait for its compilation.
    pub fn get_function(&self, context: &Context, &Launch { kernel, block, .. }: &Launch) -> Result<Function> {
        let kernel_address = std::ptr::from_ref(kernel).addr();
        if let Some(&function) = lock(&self.addresses).functions.get(&kernel_address) {
            return Ok(function);
        }
        // SAFETY: `kernel.ptx` and `kernel.name` are null-terminated constants.
        let function = stats::timed(Count::StartTime, || unsafe {
            let load_module = || read_output(|module| cuModuleLoadData(module, kernel.ptx));
            let module = self.find_module(kernel.ptx).handle.get_or_init(load_module).clone()?;
            let handle = read_output(|function| cuModuleGetFunction(function, module, kernel.name))?;
            let max_block_count = kernel.is_resident().then(|| count_resident_blocks(context, handle, block));
            Ok(Function { handle, max_block_count: max_block_count.transpose()? })
        })?;
        lock(&self.addresses).functions.insert(kernel_address, function);
        Ok(function)
    }
}

fn count_resident_blocks(context: &Context, function: Handle, block: [u32; 3]) -> Result<u32> {
    let thread_count = block.iter().product::<u32>() as i32;
    // SAFETY: `function` belongs to `context`.
    let blocks_per_multiprocessor =
        read_output(|count| unsafe { cuOccupancyMaxActiveBlocksPerMultiprocessor(count, function, thread_count, 0) })?;
    Ok((blocks_per_multiprocessor * context.get_device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?) as u32)
}
