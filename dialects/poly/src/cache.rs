//! Remembers what isl made of a text, since every pass reads the whole model and changes little of it.
//!
//! Keys are the texts themselves, so the IR remains all the state there is.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;

thread_local! {
    static KNOWN: RefCell<HashMap<(TypeId, String), Box<dyn Any>>> = RefCell::default();
}

/// The result of `compute`, which must depend on `key` alone. Errors are not remembered.
pub fn remembered<T: Clone + 'static, E>(key: String, compute: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let key = (TypeId::of::<T>(), key);
    if let Some(known) = KNOWN.with_borrow(|known| known.get(&key)?.downcast_ref::<T>().cloned()) {
        return Ok(known);
    }
    let value = compute()?;
    KNOWN.with_borrow_mut(|known| known.insert(key, Box::new(value.clone())));
    Ok(value)
}

/// isl simplifies shared objects in place, so none is trusted after it was interrupted.
pub fn forget() {
    KNOWN.take();
}
