//! The softmax of each row, on the device that is named, or else the best one present.

use tilebound::{In, Out, Result, Runtime};

const SOURCE: &str = "
@kernel
def softmax(x: In[Float, 2], y: Out[Float, 2]):
    M, N = x.shape
    require(y.shape == x.shape)
    W = const(next_pow2(N))
    for r in grid(M):
        v = f32(x[r, 0:W])
        e = exp(v - max(v))
        y[r, 0:W] = e / sum(e)
";

fn main() -> Result<()> {
    let runtime = Runtime::new()?;
    let device = match std::env::args().nth(1) {
        Some(name) => runtime.device(&name)?,
        None => runtime.best_device()?,
    };
    let softmax = runtime.compile("softmax.tb", SOURCE)?.kernel("softmax")?.on(&device)?;

    let x = device.upload(&[0.5_f32; 3 * 1000])?;
    let mut y = device.upload(&[0.0_f32; 3 * 1000])?;
    softmax.launch((In::new(&x, &[3, 1000])?, Out::new(&mut y, &[3, 1000])?))?;
    println!("y[2, 999] = {:.3}", y.to_vec()?[2999]);

    if let Err(refusal) = softmax.launch((In::new(&x, &[3, 1000])?, Out::new(&mut y, &[3, 999])?)) {
        println!("{refusal}");
    }
    Ok(())
}
