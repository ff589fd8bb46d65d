//! Building bundles, which [`Runtime::load`](crate::Runtime::load) opens.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, mem, ptr};

use crate::error::check;
use crate::handle::c_string;
use crate::{ffi, Arguments, Kernel, Module, Result};

/// What to put in a bundle. [`Module::bundle`] starts one.
#[must_use = "nothing is built until `write` is called"]
pub struct BundleBuilder<'a> {
    module: &'a Module,
    targets: &'a [&'a str],
    /// The arguments point into what `instance` has borrowed for `'a`.
    instances: Vec<(&'a Kernel, Vec<ffi::tb_arg>)>,
    with_shares: bool,
}

impl<'a> BundleBuilder<'a> {
    pub(crate) fn new(module: &'a Module, targets: &'a [&'a str]) -> Self {
        Self { module, targets, instances: Vec::new(), with_shares: false }
    }

    /// Adds `kernel` for these dtypes and constants. A tensor parameter takes a
    /// [`DType`](crate::DType), or a tensor, which also gives its sizes to `const(...)`. With no
    /// instance, every kernel is built with its defaults.
    pub fn instance(mut self, kernel: &'a Kernel, arguments: &'a impl Arguments) -> Self {
        self.instances.push((kernel, arguments.with_c(<[_]>::to_vec)));
        self
    }

    /// Adds the code that launches with a [`Share`](crate::Share) or a region run.
    pub fn with_shares(mut self) -> Self {
        self.with_shares = true;
        self
    }

    /// Compiles, with no device needed, and replaces the file at `path` in one step.
    pub fn write(self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        let names = self.targets.iter().map(|&name| c_string(name)).collect::<Result<Vec<_>>>()?;
        let targets: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let describe = |(kernel, args): &(&Kernel, Vec<_>)| ffi::tb_instance {
            kernel: kernel.to_c(),
            args: args.as_ptr(),
            arg_count: args.len(),
        };
        let instances: Vec<_> = self.instances.iter().map(describe).collect();
        let options = ffi::tb_build_options {
            size: mem::size_of::<ffi::tb_build_options>(),
            targets: targets.as_ptr(),
            target_count: targets.len(),
            instances: instances.as_ptr(),
            instance_count: instances.len(),
            progress: ptr::null(),
            progress_user: ptr::null_mut(),
            with_shares: self.with_shares,
        };
        // SAFETY: nothing runs, and all that the options point at is local or borrowed for `'a`.
        unsafe { check(ffi::tb_module_build(self.module.to_c(), path.as_ptr(), &options)) }
    }
}

impl fmt::Debug for BundleBuilder<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("BundleBuilder").field("targets", &self.targets).finish_non_exhaustive()
    }
}
