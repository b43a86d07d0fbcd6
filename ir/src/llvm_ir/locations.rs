//! From `!dbg` to the location of an op, so that a report can name the line of the source program.

use super::Reader;
use super::metadata::{Node, Role};
use crate::builder::Built;
use crate::uniqued::{Attr, AttrKind, Location};

impl Reader<'_> {
    /// `!DILocation(line: 3, column: 7, scope: !1, inlinedAt: !2)`. Line 0 stands for no line.
    pub(super) fn location(&mut self, node: Node) -> Built<Option<Attr>> {
        self.translated(node, Role::Location, |reader| {
            let mut line = 0;
            let mut column = 0;
            let mut scope = None;
            let mut inlined_at = None;
            reader.fields(node, |reader, key| {
                match key {
                    "line" => line = reader.input.integer()?,
                    "column" => column = reader.input.integer()?,
                    "scope" => scope = reader.optional_node()?,
                    "inlinedAt" => inlined_at = reader.optional_node()?,
                    _ => {}
                }
                Ok(())
            })?;
            let file = scope.map_or(Ok(None), |scope| reader.file_name(scope))?;
            let Some(file) = file.as_ref().and_then(Attr::as_str).filter(|_| line > 0) else {
                return Ok(None);
            };
            let file = reader.make().name(file);
            let here = Location::File { file, line, column };
            let callee = reader.make().attr(AttrKind::Location(here));
            let Some(caller) = inlined_at.map_or(Ok(None), |call| reader.location(call))? else {
                return Ok(Some(callee));
            };
            let call_site = Location::CallSite { callee, caller };
            Ok(Some(reader.make().attr(AttrKind::Location(call_site))))
        })
    }

    fn optional_node(&mut self) -> Built<Option<Node>> {
        let is_null = self.input.eat_word("null");
        (!is_null).then(|| self.node()).transpose()
    }

    /// The path of a `!DIFile`, or of the file of a scope.
    fn file_name(&mut self, node: Node) -> Built<Option<Attr>> {
        self.translated(node, Role::File, |reader| {
            let mut file = None;
            let mut name = None;
            let mut directory = None;
            reader.fields(node, |reader, key| {
                match key {
                    "file" => file = reader.optional_node()?,
                    "filename" => name = Some(reader.input.quoted()?),
                    "directory" => directory = Some(reader.input.quoted()?),
                    _ => {}
                }
                Ok(())
            })?;
            let Some(name) = name else {
                return file.map_or(Ok(None), |file| reader.file_name(file));
            };
            let path = std::path::Path::new(directory.unwrap_or_default()).join(name);
            Ok(Some(reader.make().string(&*path.to_string_lossy())))
        })
    }
}
