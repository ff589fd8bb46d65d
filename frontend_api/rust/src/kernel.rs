//! Launches. All of them rest on one argument: each descriptor lies within what its tensor
//! borrows, the runtime touches nothing outside the descriptors and writes no read-only one, and a
//! device that reaches a slice has finished on return.

use std::{fmt, mem, ptr};

use crate::error::check;
use crate::handle::{c_string, copy_text, Borrowed, Owned};
use crate::{ffi, Arguments, Device, Error, ErrorCode, Module, Regions, Result, Stream};

/// A kernel, and where it runs: by default, where its tensors are.
#[derive(Clone, Debug)]
pub struct Kernel {
    kernel: Borrowed<ffi::tb_kernel>,
    device: Borrowed<ffi::tb_device>,
    stream: Stream,
    module: Module,
}

impl Kernel {
    pub(crate) fn new(kernel: Borrowed<ffi::tb_kernel>, module: Module) -> Self {
        Self { kernel, device: Borrowed(ptr::null()), stream: Stream::default(), module }
    }

    pub(crate) fn to_c(&self) -> *const ffi::tb_kernel {
        self.kernel.0
    }

    /// As in the source.
    pub fn name(&self) -> String {
        // SAFETY: the name lives as long as the module.
        unsafe { copy_text(ffi::tb_kernel_name(self.kernel.0)) }
    }

    /// The same kernel, on a chosen device of its runtime.
    pub fn on(&self, device: &Device) -> Result<Self> {
        if !device.runtime.is(self.module.runtime()) {
            let message = format!("`{}` is a device of another runtime", device.name());
            return Err(Error::new(ErrorCode::Type, message));
        }
        Ok(Self { device: device.device.clone(), ..self.clone() })
    }

    /// The same kernel, queued on `stream`.
    pub fn on_stream(&self, stream: Stream) -> Self {
        Self { stream, ..self.clone() }
    }

    /// The kernel that does this one's work for each member of a batch, in one launch. Its tensors
    /// have one more leading axis, apart from the `In` tensors that `is_shared` marks, in the order
    /// of the parameters.
    pub fn batched(&self, is_shared: &[bool]) -> Result<Self> {
        let (marks, mut batched) = (is_shared.as_ptr(), ptr::null());
        // SAFETY: the result belongs to this kernel, and so lives as long as the module.
        unsafe {
            check(ffi::tb_kernel_batch(self.kernel.0, marks, is_shared.len(), &mut batched))?
        };
        Ok(Self { kernel: Borrowed(batched), ..self.clone() })
    }

    /// Checks the arguments, compiles if they are of a new kind, and runs. A refusal writes
    /// nothing. On a GPU it does not wait, and a fault comes from a later call.
    pub fn launch(&self, arguments: impl Arguments) -> Result<()> {
        let (kernel, device, stream) = (self.kernel.0, self.device.0, self.stream.to_c());
        // SAFETY: see the top of this file.
        arguments.with_c(|args| unsafe {
            check(ffi::tb_kernel_launch(kernel, device, stream, args.as_ptr(), args.len()))
        })
    }

    /// Compiles and tunes, on copies, so that such a launch never compiles, allocates or waits.
    /// It gives what it chose, as JSON.
    pub fn prepare(&self, arguments: impl Arguments) -> Result<String> {
        let (kernel, device, stream) = (self.kernel.0, self.device.0, self.stream.to_c());
        // SAFETY: as for a launch.
        arguments.with_c(|args| unsafe {
            let (count, args) = (args.len(), args.as_ptr());
            let report = Owned::new(
                |out| ffi::tb_kernel_prepare(kernel, device, stream, args, count, ptr::null(), out),
                ffi::tb_string_destroy,
            )?;
            Ok(copy_text(ffi::tb_string_data(report.get())))
        })
    }

    /// Checks and compiles a launch once, to be repeated. It keeps its tensors borrowed.
    pub fn record<A: Arguments>(&self, arguments: A) -> Result<Launch<A>> {
        let (kernel, device) = (self.kernel.0, self.device.0);
        // SAFETY: the descriptors are copied, and the launch keeps the tensors and the kernel.
        let launch = arguments.with_c(|args| unsafe {
            Owned::new(
                |out| ffi::tb_launch_record(kernel, device, args.as_ptr(), args.len(), out),
                ffi::tb_launch_destroy,
            )
        })?;
        Ok(Launch { launch, kernel: self.clone(), arguments })
    }

    /// What a launch with these arguments, its shares among them, would touch of each parameter
    /// that is a tensor. It runs nothing, so the tensors may be [`Placeholder`](crate::Placeholder)s.
    pub fn regions(&self, arguments: impl Arguments) -> Result<Vec<Option<Regions>>> {
        // SAFETY: nothing runs, and the answer is copied before it is destroyed.
        arguments.with_c(|args| unsafe {
            let found = Owned::new(
                |out| ffi::tb_kernel_find_regions(self.kernel.0, args.as_ptr(), args.len(), out),
                ffi::tb_regions_destroy,
            )?;
            let copy =
                |k| ffi::tb_regions_at(found.get(), k).as_ref().map(|info| Regions::copy(info));
            Ok((0..ffi::tb_kernel_param_count(self.kernel.0)).map(copy).collect())
        })
    }

    /// What the prover decides for these arguments, or with `()` for the stated facts alone. A
    /// target, such as "cuda:sm_90a", or a chosen device adds the backend's schedule.
    pub fn explain(&self, arguments: impl Arguments, target: Option<&str>) -> Result<Plan> {
        let target = target.map(c_string).transpose()?;
        let options = ffi::tb_explain_options {
            size: mem::size_of::<ffi::tb_explain_options>(),
            target: target.as_ref().map_or(ptr::null(), |target| target.as_ptr()),
            device: if target.is_some() { ptr::null() } else { self.device.0 },
        };
        // SAFETY: nothing runs, and the plan is destroyed here.
        arguments.with_c(|args| unsafe {
            let (count, args) = (args.len(), args.as_ptr());
            let plan = Owned::new(
                |out| ffi::tb_kernel_explain(self.kernel.0, args, count, &options, out),
                ffi::tb_plan_destroy,
            )?;
            Ok(Plan {
                text: copy_text(ffi::tb_plan_text(plan.get())),
                json: copy_text(ffi::tb_plan_json(plan.get())),
            })
        })
    }
}

/// A recorded launch.
#[derive(Debug)]
pub struct Launch<A: Arguments> {
    launch: Owned<ffi::tb_launch>,
    kernel: Kernel,
    arguments: A,
}

impl<A: Arguments> Launch<A> {
    /// Runs it, with no check left to make.
    pub fn run(&mut self) -> Result<()> {
        // SAFETY: `self.arguments` are the recorded ones, and nothing else has them meanwhile.
        unsafe { check(ffi::tb_launch_run(self.launch.get(), self.kernel.stream.to_c())) }
    }

    /// Those that it runs with.
    pub fn arguments(&self) -> &A {
        &self.arguments
    }

    /// Checks other arguments, and gives back the old ones. A refusal leaves the launch as it was.
    pub fn set(&mut self, arguments: A) -> Result<A> {
        // SAFETY: as for `record`.
        arguments.with_c(|args| unsafe {
            check(ffi::tb_launch_set_args(self.launch.get(), args.as_ptr(), args.len()))
        })?;
        Ok(mem::replace(&mut self.arguments, arguments))
    }
}

/// What was proved of each access. It displays as a table.
#[derive(Clone, Debug)]
pub struct Plan {
    text: String,
    json: String,
}

impl Plan {
    /// The same, for programs.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
