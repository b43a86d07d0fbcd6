//! The metadata of the masked intrinsics, which holds for each lane that they access.

use mliri_machine::memory::{Access, Sight, Watcher};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;

use super::Metadata;

#[derive(Clone, Default)]
struct Recorder(Vec<Access>);

impl Watcher for Recorder {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        self.0.push(*access);
        Ok(())
    }
}

pub(super) fn register(ops: &mut Ops) {
    for name in [
        "load",
        "store",
        "gather",
        "scatter",
        "expandload",
        "compressstore",
    ] {
        ops.def(&format!("llvm.intr.masked.{name}"))
            .around(|cx, general| {
                let metadata = cx.prepared(Metadata::of)?;
                if metadata.is_empty() {
                    return general(cx);
                }
                let watcher = cx
                    .memory
                    .watch_thread(Sight::AllMemory, Recorder::default());
                let flow = general(cx)?;
                let recorded = cx
                    .memory
                    .watcher_mut::<Recorder>(watcher)
                    .map(std::mem::take);
                cx.memory.unwatch(watcher);
                for access in recorded.unwrap_or_default().0 {
                    if access.action.writes() {
                        metadata.check_write(cx, access.pointer, access.size)?;
                    } else {
                        metadata.check_read(cx, access.pointer, access.size)?;
                    }
                }
                Ok(flow)
            });
    }
}
