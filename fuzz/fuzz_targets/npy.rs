#![no_main]

use mliri_interp::invocation::npy::Array;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(array) = Array::decode(bytes.to_vec()) {
        assert!(
            Array::decode(array.encode())
                .is_ok_and(|again| again.data == array.data && again.shape == array.shape)
        );
    }
});
