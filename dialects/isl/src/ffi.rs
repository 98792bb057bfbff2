//! Macros that declare isl's objects and functions, and the conversions that they use.

use crate::context::{context, fail};
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};

pub type Raw = *mut c_void;

/// A kind of dimension. A set's own dimensions count as `Out`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Dim {
    Param = 1,
    In = 2,
    Out = 3,
}

pub trait Argument: Sized {
    type Raw;
    /// For an `__isl_keep` parameter.
    fn keep(self) -> Self::Raw;
    /// For an `__isl_take` parameter.
    fn take(self) -> Self::Raw {
        self.keep()
    }
}

pub trait Output {
    type Raw;
    /// # Safety
    /// `raw` must have just been returned by isl.
    unsafe fn from_raw(raw: Self::Raw) -> Self;
}

macro_rules! plain_arguments {
    ($($kind:ty => $raw:ty),*) => {$(
        impl Argument for $kind {
            type Raw = $raw;
            fn keep(self) -> $raw {
                self as $raw
            }
        }
    )*};
}
plain_arguments!(usize => c_uint, i32 => c_int, Dim => c_int);

impl Argument for &CStr {
    type Raw = *const c_char;
    fn keep(self) -> Self::Raw {
        self.as_ptr()
    }
}

unsafe extern "C" {
    fn isl_val_int_from_si(context: Raw, value: c_long) -> Raw;
}

/// Passed as an `isl_val`, so only to functions that take it.
impl Argument for i64 {
    type Raw = Raw;
    fn keep(self) -> Raw {
        unsafe { isl_val_int_from_si(context(), self) }
    }
}

impl Output for usize {
    type Raw = c_int;
    unsafe fn from_raw(raw: c_int) -> Self {
        usize::try_from(raw).unwrap_or_else(|_| fail())
    }
}

impl Output for bool {
    type Raw = c_int;
    unsafe fn from_raw(raw: c_int) -> Self {
        unsafe { usize::from_raw(raw) != 0 }
    }
}

/// A name that isl keeps.
impl Output for Option<String> {
    type Raw = *const c_char;
    unsafe fn from_raw(raw: Self::Raw) -> Self {
        (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned())
    }
}

/// Text that the caller must free.
impl Output for String {
    type Raw = *mut c_char;
    unsafe fn from_raw(raw: Self::Raw) -> Self {
        let text = unsafe { Option::<String>::from_raw(raw) }.unwrap_or_else(|| fail());
        unsafe { libc::free(raw.cast()) };
        text
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_else(|_| fail())
}

/// Declares a reference-counted isl type.
macro_rules! object {
    ($(#[$doc:meta])* $name:ident, $c:literal) => {
        $(#[$doc])*
        pub struct $name(pub(crate) $crate::ffi::Raw);

        impl $crate::ffi::Output for $name {
            type Raw = $crate::ffi::Raw;
            unsafe fn from_raw(raw: Self::Raw) -> Self {
                if raw.is_null() { $crate::context::fail() } else { Self(raw) }
            }
        }

        impl $crate::ffi::Output for Option<$name> {
            type Raw = $crate::ffi::Raw;
            unsafe fn from_raw(raw: Self::Raw) -> Self {
                (!raw.is_null()).then(|| $name(raw))
            }
        }

        impl $crate::ffi::Argument for &$name {
            type Raw = $crate::ffi::Raw;
            fn keep(self) -> Self::Raw {
                self.0
            }
            fn take(self) -> Self::Raw {
                unsafe extern "C" {
                    #[link_name = concat!("isl_", $c, "_copy")]
                    fn copy(raw: $crate::ffi::Raw) -> $crate::ffi::Raw;
                }
                unsafe { copy(self.0) }
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                Self($crate::ffi::Argument::take(self))
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                unsafe extern "C" {
                    #[link_name = concat!("isl_", $c, "_free")]
                    fn free(raw: $crate::ffi::Raw) -> $crate::ffi::Raw;
                }
                unsafe { free(self.0) };
            }
        }
    };
}

/// Declares a type that has a syntax.
macro_rules! textual {
    ($(#[$doc:meta])* $name:ident, $c:literal) => {
        $crate::ffi::object!($(#[$doc])* $name, $c);

        impl $name {
            /// Reads text that the compiler itself wrote.
            pub fn new(text: impl std::fmt::Display) -> Self {
                unsafe extern "C" {
                    #[link_name = concat!("isl_", $c, "_read_from_str")]
                    fn read(context: $crate::ffi::Raw, text: *const std::ffi::c_char) -> $crate::ffi::Raw;
                }
                let text = $crate::ffi::c_string(&text.to_string());
                unsafe { $crate::ffi::Output::from_raw(read($crate::context::context(), text.as_ptr())) }
            }
        }

        $crate::ffi::methods!($name, $c, keep { fn text() -> String = "to_str"; });

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(&self.text())
            }
        }
    };
}

/// Declares methods. `take` functions consume all their objects, `keep` functions none.
macro_rules! methods {
    ($name:ident, $c:literal, $mode:ident {
        $($(#[$doc:meta])* $vis:vis fn $method:ident($($argument:ident: $kind:ty),*) -> $output:ty $(= $symbol:literal)?;)*
    }) => {
        impl $name {$(
            $(#[$doc])*
            $vis fn $method(&self, $($argument: $kind),*) -> $output {
                use $crate::ffi::{Argument, Output, Raw};
                // One declaration serves every signature: only its address is used.
                unsafe extern "C" {
                    #[link_name = concat!("isl_", $c, "_", $crate::ffi::methods!(@symbol $method $($symbol)?))]
                    static FUNCTION: u8;
                }
                unsafe {
                    let function = std::mem::transmute::<
                        *const u8,
                        unsafe extern "C" fn(Raw, $(<$kind as Argument>::Raw),*) -> <$output as Output>::Raw,
                    >(&raw const FUNCTION);
                    Output::from_raw(function(Argument::$mode(self), $(Argument::$mode($argument)),*))
                }
            }
        )*}
    };
    (@symbol $method:ident) => { stringify!($method) };
    (@symbol $method:ident $symbol:literal) => { $symbol };
}

/// Declares one of isl's lists, with a method `items`.
macro_rules! list {
    ($name:ident, $c:literal, $item:ty) => {
        $crate::ffi::object!($name, $c);
        $crate::ffi::methods!($name, $c, keep {
            fn size() -> usize;
            fn get_at(index: usize) -> $item;
        });

        impl $name {
            fn items(&self) -> Vec<$item> {
                (0..self.size()).map(|index| self.get_at(index)).collect()
            }
        }
    };
}

pub(crate) use {list, methods, object, textual};

object!(Space, "space");
object!(Id, "id");
object!(Val, "val");
methods!(Id, "id", keep { pub fn get_name() -> Option<String>; });
methods!(Val, "val", keep { fn to_str() -> String; });

impl Val {
    /// `None` for infinities, NaN, fractions and what does not fit.
    pub fn integer(&self) -> Option<i64> {
        self.to_str().parse().ok()
    }
}
