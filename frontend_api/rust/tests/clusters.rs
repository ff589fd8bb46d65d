//! What a job on many nodes uses: bundles, shares and regions.

use std::ops::Range;

use tilebound::{DType, ErrorCode, In, Module, Out, Placeholder, Result, Runtime, Share};

const SOURCE: &str = "
@kernel
def smooth(x: In[Float, 2], y: Out[Float, 2], by: Const = 1):
    require(y.shape == x.shape)
    for i, j in grid(x.shape[0], range(0, x.shape[1], 2)):
        y[i, j:j+2] = x[i, j:j+2] + sum(x[i-1:i, j:j+2], axis=0) * by

@kernel
def count(total: InOut[i32, 1]):
    for i in grid(4):
        total.at[0].atomic_add(1)
";
const SHAPE: [usize; 2] = [4, 3];

fn module() -> Module {
    Runtime::new().unwrap().compile("test.tb", SOURCE).unwrap()
}

fn code_of<T>(result: Result<T>) -> Option<ErrorCode> {
    result.err().map(|error| error.code())
}

#[test]
fn shares_from_a_bundle_hold_only_their_regions_and_equal_one_launch() -> Result<()> {
    let source = module();
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("smooth.tbb");
    let (kernel, instance) = (source.kernel("smooth")?, (DType::F64, DType::F64, 10));
    source.bundle(&["cpu"]).instance(&kernel, &instance).with_shares().write(&path)?;
    let smooth = Runtime::new()?.load(&path)?.kernel("smooth")?;

    let x: Vec<f64> = (0..12).map(f64::from).collect();
    let (mut whole, mut y) = ([0.0; 12], [0.0; 12]);
    kernel.launch((In::new(&x, &SHAPE)?, Out::new(&mut whole, &SHAPE)?, 10))?;
    let elements = |rows: &Range<usize>| 3 * rows.start..3 * rows.end;
    let plate = Placeholder::new(DType::F64, &SHAPE);
    for (index, read, written) in [(0, 0..3, 0..3), (1, 2..4, 3..4)] {
        let share = Share::weighted(index, &[3.0, 1.0]);
        let regions = smooth.regions((&plate, &plate, 10, &share))?;
        assert_eq!(regions[0].as_ref().unwrap().needs, [read.clone(), 0..3]);
        assert_eq!(regions[1].as_ref().unwrap().writes, [written.clone(), 0..3]);
        assert_eq!(regions[2], None);

        let from = In::new(&x[elements(&read)], &[read.len(), 3])?;
        let to = Out::new(&mut y[elements(&written)], &[written.len(), 3])?;
        let from = from.region_of(&SHAPE, &[read.start, 0])?;
        smooth.launch((from, to.region_of(&SHAPE, &[written.start, 0])?, 10, share))?;
    }
    assert_eq!((y, y[11]), (whole, 91.0));
    Ok(())
}

#[test]
fn shares_of_two_axes_combine() -> Result<()> {
    let plate = Placeholder::new(DType::F32, &SHAPE);
    let shares = (Share::equal(1, 2), Share::equal(1, 2).along(1));
    let regions = module().kernel("smooth")?.regions((&plate, &plate, shares.0, shares.1))?;
    assert_eq!(regions[1].as_ref().unwrap().needs, [2..4, 2..3]);
    Ok(())
}

#[test]
fn what_could_reach_outside_a_region_is_refused() -> Result<()> {
    let (smooth, x, mut y) = (module().kernel("smooth")?, [0.0_f32; 6], [0.0_f32; 12]);
    let rows_from = |row| In::new(&x, &[2, 3])?.region_of(&SHAPE, &[row, 0]);
    let mut launch =
        |x| code_of(smooth.launch((x, Out::new(&mut y, &SHAPE).unwrap(), Share::equal(1, 2))));
    assert_eq!(launch(rows_from(2)?), Some(ErrorCode::Contract));
    assert_eq!(launch(rows_from(3)?), Some(ErrorCode::Type));
    assert_eq!(launch(rows_from(usize::MAX)?), Some(ErrorCode::Type));
    assert_eq!(code_of(In::new(&x, &[2, 3])?.region_of(&SHAPE, &[0])), Some(ErrorCode::Type));

    let plate = Placeholder::new(DType::F32, &SHAPE);
    assert_eq!(code_of(smooth.launch((&plate, &plate))), Some(ErrorCode::Type));
    let count = module().kernel("count")?;
    let refusal = count.launch((Out::new(&mut [0], &[1])?, Share::equal(0, 2)));
    assert_eq!(code_of(refusal), Some(ErrorCode::Race));
    Ok(())
}

#[test]
fn a_bundle_takes_only_known_targets_and_its_own_kernels() -> Result<()> {
    let (source, stranger) = (module(), module().kernel("smooth")?);
    assert_eq!(code_of(source.bundle(&["cpu:z80"]).write("no.tbb")), Some(ErrorCode::Target));
    let refusal = source.bundle(&["cpu"]).instance(&stranger, &()).write("no.tbb");
    assert_eq!(code_of(refusal), Some(ErrorCode::Type));
    Ok(())
}
