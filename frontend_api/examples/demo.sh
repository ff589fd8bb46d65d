#!/usr/bin/env bash
# A tour of the `tilebound` command on the best device present. Needs NumPy, to check the result.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cp "$(dirname "$0")/softmax.tb" "$folder"
cd "$folder"

show() {
  printf '\n==== %s\n$ %s\n' "$1" "${*:2}"
  "${@:2}"
}

show "A kernel" sed '/^$/,$d' softmax.tb
show "Its plan, for rows of 1000" \
  tilebound explain softmax.tb softmax 'x=f32[4096,1000]' 'y=f32[4096,1000]'

python -c 'import numpy as np
np.save("x.npy", np.random.default_rng(0).standard_normal((4096, 1000), np.float32))
np.save("signal.npy", np.ones(1000, np.float32))'
show "A result" tilebound run softmax.tb softmax x=x.npy 'y=y.npy:f32[4096,1000]'
python -c 'import numpy as np
e = np.exp(np.load("x.npy").astype(np.float64))
error = np.abs(np.load("y.npy") * e.sum(1, keepdims=True) / e - 1).max()
print(f"largest relative difference from NumPy: {error:.1e}")
assert error < 1e-5'

show "A timing" tilebound bench softmax.tb softmax x=x.npy y=y.npy

status=0
show "A refused launch: blocks 64 apart would write 128 elements each" \
  tilebound run softmax.tb blur x=signal.npy 'y=blurred.npy:f32[1000]' STEP=64 2>&1 || status=$?
[[ $status == 1 && ! -e blurred.npy ]]
echo "Nothing ran, and nothing was written."
