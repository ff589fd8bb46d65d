//! Finds the installed library with pkg-config.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=PKG_CONFIG_PATH");
    let found = Command::new("pkg-config")
        .args(["--variable=libdir", "tilebound"])
        .output()
        .expect("pkg-config is needed to find Tilebound");
    assert!(
        found.status.success(),
        "Tilebound was not found: add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH"
    );
    let folder = String::from_utf8_lossy(&found.stdout);
    let folder = folder.trim().replace("\\ ", " ");
    println!("cargo::rustc-link-search=native={folder}");
    println!("cargo::rustc-link-lib=tilebound");
    // Cargo gives link arguments to this package's programs alone. Others get DEP_TILEBOUND_LIB.
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    println!("cargo::metadata=lib={folder}");
}
