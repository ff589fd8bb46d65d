use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::{mem, ptr};

use crate::error::check;
use crate::handle::{c_string, Borrowed, Owned};
use crate::{ffi, BundleBuilder, Device, Kernel, Result};

/// The configuration, the backends and their devices. Warnings go to the standard error stream.
#[derive(Clone, Debug)]
pub struct Runtime(Arc<Owned<ffi::tb_runtime>>);

impl Runtime {
    /// Configured by the file that `TILEBOUND_CONFIG` names, or else by the defaults.
    pub fn new() -> Result<Self> {
        Self::create(None)
    }

    /// Configured by a TOML file.
    pub fn with_config(path: impl AsRef<Path>) -> Result<Self> {
        Self::create(Some(path.as_ref()))
    }

    fn create(config: Option<&Path>) -> Result<Self> {
        let path = config.map(|path| c_string(path.as_os_str().as_bytes())).transpose()?;
        let options = ffi::tb_runtime_options {
            size: mem::size_of::<ffi::tb_runtime_options>(),
            config_path: path.as_ref().map_or(ptr::null(), |path| path.as_ptr()),
            log: ptr::null(),
            log_user: ptr::null_mut(),
        };
        // SAFETY: the options and the path outlive the call.
        let runtime = unsafe {
            Owned::new(|out| ffi::tb_runtime_create(&options, out), ffi::tb_runtime_destroy)?
        };
        Ok(Self(Arc::new(runtime)))
    }

    /// Parses `source`. `name` is the file that errors cite.
    pub fn compile(&self, name: &str, source: &str) -> Result<Module> {
        let (name, text) = (c_string(name)?, source.as_ptr().cast());
        // SAFETY: the source is copied, and the module keeps the runtime alive.
        let module = unsafe {
            Owned::new(
                |out| ffi::tb_module_compile(self.0.get(), name.as_ptr(), text, source.len(), out),
                ffi::tb_module_destroy,
            )?
        };
        Ok(Module(Arc::new((module, self.clone()))))
    }

    /// Opens a source file, or a bundle that `tilebound build` wrote. A bundle holds native code,
    /// which is trusted as a shared library is.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Module> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        // SAFETY: the path is live, and the module keeps the runtime alive.
        let module = unsafe {
            Owned::new(
                |out| ffi::tb_module_load(self.0.get(), path.as_ptr(), out),
                ffi::tb_module_destroy,
            )?
        };
        Ok(Module(Arc::new((module, self.clone()))))
    }

    /// Every device of every backend.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let (mut devices, mut count) = (ptr::null(), 0);
        // SAFETY: the runtime owns the `count` devices, and each keeps it alive.
        unsafe {
            check(ffi::tb_runtime_list_devices(self.0.get(), &mut devices, &mut count))?;
            Ok((0..count).map(|n| Device::new(Borrowed(*devices.add(n)), self.clone())).collect())
        }
    }

    /// The one called `name`, such as "cpu" or "cuda:0".
    pub fn device(&self, name: &str) -> Result<Device> {
        self.find_device(Some(name))
    }

    /// The one that the configuration gives this process.
    pub fn best_device(&self) -> Result<Device> {
        self.find_device(None)
    }

    fn find_device(&self, name: Option<&str>) -> Result<Device> {
        let name = name.map(c_string).transpose()?;
        let name = name.as_ref().map_or(ptr::null(), |name| name.as_ptr());
        let mut device = ptr::null();
        // SAFETY: the runtime and the name are live.
        unsafe { check(ffi::tb_runtime_find_device(self.0.get(), name, &mut device))? };
        Ok(Device::new(Borrowed(device), self.clone()))
    }

    /// Waits for every device that has been used, and gives the first pending fault.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the runtime is live.
        unsafe { check(ffi::tb_runtime_synchronize(self.0.get())) }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The kernels of one source.
#[derive(Clone, Debug)]
pub struct Module(Arc<(Owned<ffi::tb_module>, Runtime)>);

impl Module {
    /// The one called `name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (name, mut kernel) = (c_string(name)?, ptr::null());
        // SAFETY: the module and the name are live.
        unsafe { check(ffi::tb_module_find_kernel(self.to_c(), name.as_ptr(), &mut kernel))? };
        Ok(Kernel::new(Borrowed(kernel), self.clone()))
    }

    /// Starts a bundle of its kernels for `targets`, such as "cpu", "cuda:sm_90a" or "hip:gfx942".
    pub fn bundle<'a>(&'a self, targets: &'a [&'a str]) -> BundleBuilder<'a> {
        BundleBuilder::new(self, targets)
    }

    pub(crate) fn to_c(&self) -> *const ffi::tb_module {
        self.0 .0.get()
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.0 .1
    }
}
