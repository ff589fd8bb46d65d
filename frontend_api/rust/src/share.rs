//! Shares of a grid, and the regions of its tensors that each touches.

use std::ops::Range;
use std::ptr;

use crate::ffi;

/// One share of a kernel's grid. It follows the other arguments, and the launch then runs only its
/// blocks. The shares of one list of weights run each block once, and together equal one launch.
#[derive(Debug)]
pub struct Share {
    descriptor: ffi::tb_share,
    _weights: Vec<f64>,
}

// SAFETY: the descriptor points only at the weights, which this owns and never changes.
unsafe impl Send for Share {}
// SAFETY: likewise.
unsafe impl Sync for Share {}

impl Share {
    /// Number `index` of `count` equal ones.
    pub fn equal(index: usize, count: usize) -> Self {
        let descriptor = ffi::tb_share { index, count, weights: ptr::null(), axis: 0 };
        Self { descriptor, _weights: Vec::new() }
    }

    /// Number `index`, where the grid is cut in proportion to `weights`.
    pub fn weighted(index: usize, weights: &[f64]) -> Self {
        let weights = weights.to_vec();
        let descriptor =
            ffi::tb_share { index, count: weights.len(), weights: weights.as_ptr(), axis: 0 };
        Self { descriptor, _weights: weights }
    }

    /// Cuts that range of the grid instead of the first. Shares of different axes combine.
    pub fn along(mut self, axis: usize) -> Self {
        self.descriptor.axis = axis;
        self
    }

    pub(crate) fn descriptor(&self) -> &ffi::tb_share {
        &self.descriptor
    }
}

/// What a launch touches of one tensor: boxes, with a range of positions for each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Regions {
    /// Holds every element that it could read.
    pub reads: Vec<Range<usize>>,
    /// Holds every element that it could write.
    pub writes: Vec<Range<usize>>,
    /// The box around both, which is what must be in memory.
    pub needs: Vec<Range<usize>>,
}

impl Regions {
    /// # Safety
    /// `info` is the library's, and its owner is live.
    pub(crate) unsafe fn copy(info: &ffi::tb_regions_info) -> Self {
        let ranges = |region: &ffi::tb_region| {
            let range = |axis| {
                // SAFETY: a region has `rank` starts and lengths.
                let (start, length) = unsafe { (*region.start.add(axis), *region.shape.add(axis)) };
                start as usize..(start + length) as usize
            };
            (0..info.rank as usize).map(range).collect()
        };
        Self {
            reads: ranges(&info.reads),
            writes: ranges(&info.writes),
            needs: ranges(&info.needs),
        }
    }
}
