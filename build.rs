//! Links the command at a fixed address on Linux. The tables of ops hold tens of thousands of
//! pointers, and to relocate them takes a third of a short run.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
