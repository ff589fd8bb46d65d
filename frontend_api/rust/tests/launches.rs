//! Launches from safe code give the right result, or are refused.

use tilebound::{
    Argument, Buffer, DType, ErrorCode, In, InOut, Kernel, Omitted, Out, Runtime, U4x2,
};

const SOURCE: &str = "
@kernel
def copy(x: In[Any, 2], y: Out[Any, 2]):
    require(y.shape == x.shape)
    for i, j in grid(range(0, x.shape[0], 4), range(0, x.shape[1], 16)):
        y[i:i+4, j:j+16] = x[i:i+4, j:j+16]

@kernel
def bump(y: InOut[i64, 1], n: Index, by: u64 = 1, through: Const = i64, negate: Const = False):
    require(n <= y.shape[0])
    for i in points(n):
        step = by.astype(through)
        y[i] += -step if negate else step

@kernel
def look_up(table: In[i32, 1], ids: In[i32, 1], out: Out[i32, 1]):
    for i in points(ids.shape[0]):
        out[i] = table[ids[i]]
";

fn kernel(name: &str) -> Kernel {
    Runtime::new().unwrap().compile("test.tb", SOURCE).unwrap().kernel(name).unwrap()
}

fn code_of<T>(result: tilebound::Result<T>) -> Option<ErrorCode> {
    result.err().map(|error| error.code())
}

#[test]
fn strides_of_any_sign_reach_the_right_elements() -> tilebound::Result<()> {
    let (x, mut y) = ([1, 2, 3, 4, 5, 6], vec![0; 7]);
    kernel("copy").launch((In::strided(&x, &[3, 2], &[-1, 3], 2)?, Out::new(&mut y, &[3, 2])?))?;
    assert_eq!(y, [3, 6, 2, 5, 1, 4, 0]);
    Ok(())
}

#[test]
fn a_tensor_must_lie_within_what_it_borrows() {
    let x = [0_u8; 6];
    let code =
        |shape: &[usize], strides: &[isize], first| code_of(In::strided(&x, shape, strides, first));
    let refused = Some(ErrorCode::Type);
    assert_eq!(code(&[2, 3], &[3, 1], 0), None);
    assert_eq!(code(&[2, 3], &[3, 1], 1), refused);
    assert_eq!(code(&[2, 3], &[-3, 1], 2), refused);
    assert_eq!(code(&[2, 3], &[1], 0), refused);
    assert_eq!(code(&[], &[], 6), refused);
    assert_eq!(code(&[usize::MAX; 3], &[isize::MIN, isize::MAX, isize::MAX], 0), refused);
    assert_eq!(code(&[0, 1000], &[1000, 1], 0), None);
    assert_eq!(code_of(In::new(&x, &[1 << 32, 1 << 32, 2])), refused);
}

#[test]
fn packed_elements_count_half_bytes() -> tilebound::Result<()> {
    let (x, mut y) = ([U4x2(0x21), U4x2(0x43)], [U4x2(0xff); 2]);
    kernel("copy").launch((In::new(&x, &[1, 3])?, Out::strided(&mut y, &[1, 3], &[0, 1], 1)?))?;
    assert_eq!(y, [U4x2(0x1f), U4x2(0x32)]);
    assert_eq!(code_of(In::new(&x, &[5])), Some(ErrorCode::Type));
    Ok(())
}

#[test]
fn refusals_have_codes_and_write_nothing() -> tilebound::Result<()> {
    let (copy, x, mut y) = (kernel("copy"), [1.0_f32; 4], [0.0_f32; 4]);
    let x = In::new(&x, &[2, 2])?;
    assert_eq!(code_of(copy.launch((&x, In::new(&y, &[2, 2])?))), Some(ErrorCode::Type));
    let folded = Out::strided(&mut y, &[2, 2], &[1, 1], 0)?;
    assert_eq!(code_of(copy.launch((&x, folded))), Some(ErrorCode::Overlap));
    let error = copy.launch((&x, Out::new(&mut y, &[1, 4])?)).unwrap_err();
    assert_eq!((error.code(), error.line()), (ErrorCode::Contract, Some(4)));
    assert!(error.to_string().contains("test.tb:4"));
    assert_eq!(y, [0.0; 4]);

    let runtime = Runtime::new()?;
    assert_eq!(code_of(runtime.compile("bad.tb", "def")), Some(ErrorCode::Syntax));
    assert_eq!(code_of(runtime.device("cpu\0")), Some(ErrorCode::Type));
    assert_eq!(code_of(copy.on(&runtime.device("cpu")?)), Some(ErrorCode::Type));
    assert!(Runtime::with_config("no such file.toml").is_err());
    Ok(())
}

#[test]
fn every_kind_of_argument_arrives() -> tilebound::Result<()> {
    let (bump, mut y) = (kernel("bump"), [0_i64; 3]);
    let mut out = InOut::new(&mut y, &[3])?;
    bump.launch((&mut out, 3_usize))?;
    bump.launch((&mut out, 2, u64::MAX, DType::U8))?;
    bump.launch(vec![&mut out as &mut dyn Argument, &mut 1, &mut 5, &mut Omitted, &mut true])?;
    assert_eq!(y, [251, 256, 1]);
    Ok(())
}

#[test]
fn a_refused_change_leaves_a_recorded_launch_as_it_was() -> tilebound::Result<()> {
    let (mut first, mut second, mut third) = ([0_i64; 2], [0_i64; 2], [0_i64; 2]);
    let mut launch = kernel("bump").record((Out::new(&mut first, &[2])?, 2))?;
    launch.run()?;
    assert_eq!(launch.arguments().0.to_vec()?, [1, 1]);
    assert_eq!(code_of(launch.set((Out::new(&mut second, &[2])?, 3))), Some(ErrorCode::Contract));
    launch.run()?;
    launch.set((Out::new(&mut third, &[2])?, 1))?;
    launch.run()?;
    assert_eq!([first, second, third], [[2, 2], [0, 0], [1, 0]]);
    Ok(())
}

#[test]
fn buffers_work_and_faults_surface_on_every_device() -> tilebound::Result<()> {
    let runtime = Runtime::new()?;
    let look_up = runtime.compile("test.tb", SOURCE)?.kernel("look_up")?;
    let devices = runtime.devices()?;
    assert!(devices.iter().any(|device| device.name() == "cpu"));
    for device in devices {
        let look_up = look_up.on(&device)?;
        let (table, mut ids, mut out) =
            (device.upload(&[10, 20])?, device.upload(&[1, 0])?, device.upload(&[0, 0])?);
        let mut run = |ids: &Buffer<i32>| {
            look_up.launch((
                In::new(&table, &[2])?,
                In::new(ids, &[2])?,
                Out::new(&mut out, &[2])?,
            ))?;
            out.to_vec()
        };
        assert_eq!(run(&ids)?, [20, 10]);
        ids.write(&[1, 2])?;
        assert_eq!(code_of(run(&ids)), Some(ErrorCode::Fault), "{}", device.name());
        assert_eq!(code_of(ids.write(&[1])), Some(ErrorCode::Type));
    }
    Ok(())
}

#[test]
fn a_module_loads_from_a_file() -> tilebound::Result<()> {
    let (runtime, path) = (Runtime::new()?, concat!(env!("CARGO_TARGET_TMPDIR"), "/test.tb"));
    std::fs::write(path, SOURCE).unwrap();
    let mut y = [0_i64; 2];
    runtime.load(path)?.kernel("bump")?.launch((Out::new(&mut y, &[2])?, 1))?;
    assert_eq!(y, [1, 0]);
    assert_eq!(code_of(runtime.load("no such file.tbb")), Some(ErrorCode::Io));
    Ok(())
}

#[test]
fn threads_share_a_kernel() {
    let (bump, mut y) = (kernel("bump"), [0_i64; 64]);
    std::thread::scope(|scope| {
        for (n, part) in y.chunks_mut(8).enumerate() {
            let bump = &bump;
            scope.spawn(move || bump.launch((Out::new(part, &[8]).unwrap(), 8, n)).unwrap());
        }
    });
    assert!(y.iter().enumerate().all(|(i, &value)| value == i as i64 / 8));
}

#[test]
fn a_batch_is_one_launch() -> tilebound::Result<()> {
    let (table, ids, mut out) = ([10, 20, 30], [2, 0, 1, 1], [0; 4]);
    let look_up = kernel("look_up").batched(&[true])?;
    look_up.launch((
        In::new(&table, &[3])?,
        In::new(&ids, &[2, 2])?,
        Out::new(&mut out, &[2, 2])?,
    ))?;
    assert_eq!(out, [30, 10, 20, 20]);
    Ok(())
}

#[test]
fn explaining_and_preparing_run_nothing() -> tilebound::Result<()> {
    let (bump, mut y) = (kernel("bump"), [0_i64; 2]);
    assert!(bump.prepare((Out::new(&mut y, &[2])?, 2))?.contains("workspace_bytes"));
    let plan = bump.explain((Out::new(&mut y, &[2])?, 2), Some("cpu"))?;
    assert!(plan.to_string().contains("schedule for cpu") && plan.json().contains("proven"));
    assert_eq!((y, bump.name().as_str()), ([0, 0], "bump"));
    Ok(())
}
