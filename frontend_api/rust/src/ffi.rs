//! The part of tilebound.h that this crate calls. The header states each contract.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

macro_rules! opaque {
    ($($name:ident)*) => {$(
        #[repr(C)]
        #[derive(Debug)]
        pub struct $name([u8; 0]);
    )*};
}
opaque!(tb_error tb_string tb_runtime tb_device tb_buffer tb_module tb_kernel tb_launch tb_plan);
opaque!(tb_regions);

pub type tb_stream = *mut c_void;
pub type Status = *mut tb_error;

#[repr(C)]
pub struct tb_error_info {
    pub code: i32,
    pub line: u32,
    pub column: u32,
    pub length: u32,
    pub file: *const c_char,
    pub message: *const c_char,
    pub fix: *const c_char,
    pub text: *const c_char,
    pub witness: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct tb_memory {
    pub kind: i32,
    pub index: i32,
}

pub const TB_TENSOR_READ_ONLY: u32 = 1;
pub const TB_TENSOR_PLACEHOLDER: u32 = 2;

#[repr(C)]
#[derive(Debug)]
pub struct tb_region {
    pub start: *const i64,
    pub shape: *const i64,
}

#[repr(C)]
#[derive(Debug)]
pub struct tb_tensor {
    pub data: *mut c_void,
    pub dtype: i32,
    pub rank: i32,
    pub shape: *const i64,
    pub strides: *const i64,
    pub memory: tb_memory,
    pub flags: u32,
    pub bit_offset: u32,
    pub region: *const tb_region,
    pub reserved: [u64; 2],
}

#[repr(C)]
#[derive(Debug)]
pub struct tb_share {
    pub index: usize,
    pub count: usize,
    pub weights: *const f64,
    pub axis: usize,
}

/// Laid out as C's tag and union, with the numbers of `tb_arg_kind`.
#[repr(C, i32)]
#[derive(Clone, Copy)]
pub enum tb_arg {
    Default = 0,
    Tensor(*const tb_tensor) = 1,
    Int(i64) = 2,
    UInt(u64) = 3,
    Float(f64) = 4,
    Bool(bool) = 5,
    DType(i32) = 6,
    Share(*const tb_share) = 7,
}

#[repr(C)]
pub struct tb_runtime_options {
    pub size: usize,
    pub config_path: *const c_char,
    pub log: *const c_void,
    pub log_user: *mut c_void,
}

#[repr(C)]
pub struct tb_device_info {
    pub name: *const c_char,
    pub backend: *const c_char,
    pub arch: *const c_char,
    pub description: *const c_char,
    pub memory: tb_memory,
}

#[repr(C)]
pub struct tb_explain_options {
    pub size: usize,
    pub target: *const c_char,
    pub device: *const tb_device,
}

#[repr(C)]
pub struct tb_regions_info {
    pub rank: i32,
    pub is_read: bool,
    pub is_written: bool,
    pub reads: tb_region,
    pub writes: tb_region,
    pub needs: tb_region,
}

#[repr(C)]
pub struct tb_instance {
    pub kernel: *const tb_kernel,
    pub args: *const tb_arg,
    pub arg_count: usize,
}

#[repr(C)]
pub struct tb_build_options {
    pub size: usize,
    pub targets: *const *const c_char,
    pub target_count: usize,
    pub instances: *const tb_instance,
    pub instance_count: usize,
    pub progress: *const c_void,
    pub progress_user: *mut c_void,
    pub with_shares: bool,
}

extern "C" {
    pub fn tb_error_get_info(error: *const tb_error) -> *const tb_error_info;
    pub fn tb_error_destroy(error: *mut tb_error);
    pub fn tb_string_data(string: *const tb_string) -> *const c_char;
    pub fn tb_string_destroy(string: *mut tb_string);

    pub fn tb_runtime_create(
        options: *const tb_runtime_options,
        out: *mut *mut tb_runtime,
    ) -> Status;
    pub fn tb_runtime_destroy(runtime: *mut tb_runtime);
    pub fn tb_runtime_synchronize(runtime: *const tb_runtime) -> Status;
    pub fn tb_runtime_list_devices(
        runtime: *const tb_runtime,
        out: *mut *const *const tb_device,
        count: *mut usize,
    ) -> Status;
    pub fn tb_runtime_find_device(
        runtime: *const tb_runtime,
        name: *const c_char,
        out: *mut *const tb_device,
    ) -> Status;

    pub fn tb_device_get_info(device: *const tb_device) -> *const tb_device_info;
    pub fn tb_device_synchronize(device: *const tb_device) -> Status;
    pub fn tb_device_poll_fault(device: *const tb_device) -> Status;

    pub fn tb_buffer_create(
        device: *const tb_device,
        size: usize,
        out: *mut *mut tb_buffer,
    ) -> Status;
    pub fn tb_buffer_destroy(buffer: *mut tb_buffer);
    pub fn tb_buffer_data(buffer: *const tb_buffer) -> *mut c_void;
    pub fn tb_buffer_write(
        buffer: *mut tb_buffer,
        stream: tb_stream,
        offset: usize,
        source: *const c_void,
        size: usize,
    ) -> Status;
    pub fn tb_buffer_read(
        buffer: *const tb_buffer,
        stream: tb_stream,
        offset: usize,
        destination: *mut c_void,
        size: usize,
    ) -> Status;

    pub fn tb_module_compile(
        runtime: *const tb_runtime,
        name: *const c_char,
        source: *const c_char,
        length: usize,
        out: *mut *mut tb_module,
    ) -> Status;
    pub fn tb_module_load(
        runtime: *const tb_runtime,
        path: *const c_char,
        out: *mut *mut tb_module,
    ) -> Status;
    pub fn tb_module_build(
        module: *const tb_module,
        path: *const c_char,
        options: *const tb_build_options,
    ) -> Status;
    pub fn tb_module_destroy(module: *mut tb_module);
    pub fn tb_module_find_kernel(
        module: *const tb_module,
        name: *const c_char,
        out: *mut *const tb_kernel,
    ) -> Status;

    pub fn tb_kernel_name(kernel: *const tb_kernel) -> *const c_char;
    pub fn tb_kernel_param_count(kernel: *const tb_kernel) -> usize;
    pub fn tb_kernel_batch(
        kernel: *const tb_kernel,
        is_shared: *const bool,
        count: usize,
        out: *mut *const tb_kernel,
    ) -> Status;
    pub fn tb_kernel_launch(
        kernel: *const tb_kernel,
        device: *const tb_device,
        stream: tb_stream,
        args: *const tb_arg,
        count: usize,
    ) -> Status;
    pub fn tb_kernel_prepare(
        kernel: *const tb_kernel,
        device: *const tb_device,
        stream: tb_stream,
        args: *const tb_arg,
        count: usize,
        options: *const c_void,
        out_json: *mut *mut tb_string,
    ) -> Status;
    pub fn tb_kernel_explain(
        kernel: *const tb_kernel,
        args: *const tb_arg,
        count: usize,
        options: *const tb_explain_options,
        out: *mut *mut tb_plan,
    ) -> Status;

    pub fn tb_launch_record(
        kernel: *const tb_kernel,
        device: *const tb_device,
        args: *const tb_arg,
        count: usize,
        out: *mut *mut tb_launch,
    ) -> Status;
    pub fn tb_launch_set_args(launch: *mut tb_launch, args: *const tb_arg, count: usize) -> Status;
    pub fn tb_launch_run(launch: *const tb_launch, stream: tb_stream) -> Status;
    pub fn tb_launch_destroy(launch: *mut tb_launch);

    pub fn tb_kernel_find_regions(
        kernel: *const tb_kernel,
        args: *const tb_arg,
        count: usize,
        out: *mut *mut tb_regions,
    ) -> Status;
    pub fn tb_regions_at(regions: *const tb_regions, index: usize) -> *const tb_regions_info;
    pub fn tb_regions_destroy(regions: *mut tb_regions);

    pub fn tb_plan_text(plan: *const tb_plan) -> *const c_char;
    pub fn tb_plan_json(plan: *const tb_plan) -> *const c_char;
    pub fn tb_plan_destroy(plan: *mut tb_plan);
}
