//! The LLVM dialect's types. Inside one of them, the others may drop their `!llvm.` prefix.

use super::{Parsed, Parser};
use crate::uniqued::{DialectItem, StructType, Type, TypeKind};

const MNEMONICS: &[&str] = &[
    "ptr",
    "array",
    "struct",
    "func",
    "vec",
    "target",
    "void",
    "token",
    "byte",
    "label",
    "metadata",
    "ppc_fp128",
    "x86_mmx",
    "x86_amx",
];

impl Parser<'_> {
    /// The rest of `!llvm.{mnemonic}`, which starts at `start`.
    pub(super) fn llvm_type(&mut self, start: usize, mnemonic: &str) -> Parsed<Type> {
        let kind = match mnemonic {
            "ptr" if self.sees("<") => TypeKind::Pointer {
                space: self.between("<", ">", Self::address_space)?,
            },
            "ptr" => TypeKind::Pointer { space: 0 },
            "array" => self.between("<", ">", Self::array_body)?,
            "struct" => TypeKind::Struct(self.between("<", ">", Self::struct_body)?),
            "func" => self.between("<", ">", Self::llvm_function_body)?,
            "vec" => self.between("<", ">", Self::mlir_19_vector_body)?,
            _ if MNEMONICS.contains(&mnemonic) => {
                let parameters = if matches!(mnemonic, "target" | "byte") {
                    self.parameters()?
                } else {
                    Vec::new()
                };
                TypeKind::Dialect(DialectItem {
                    name: self.builder.make.name(&format!("llvm.{mnemonic}")),
                    parameters,
                })
            }
            _ => return Err(self.error_at(start, format!("unknown LLVM type '{mnemonic}'"))),
        };
        Ok(self.builder.make.ty(kind))
    }

    pub(super) fn inner_llvm_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let word = self.peek_word();
        if !MNEMONICS.contains(&word) {
            return self.ty();
        }
        self.advance(word.len());
        self.nested(|parser| parser.llvm_type(start, word))
    }

    /// A field, element or parameter.
    fn member_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let ty = self.inner_llvm_type()?;
        if ty.is_dialect("llvm.void") || matches!(ty.kind(), TypeKind::LlvmFunction { .. }) {
            return Err(self.error_at(start, format!("{ty} is not the type of a value")));
        }
        Ok(ty)
    }

    fn address_space(&mut self) -> Parsed<u32> {
        if !self.sees_number() {
            return Err(self.expected("an address space (typed pointers ended with MLIR 17)"));
        }
        self.integer()
    }

    fn array_body(&mut self) -> Parsed<TypeKind> {
        let len = self.extent()? as u64;
        self.times()?;
        Ok(TypeKind::Array {
            len,
            element: self.member_type()?,
        })
    }

    /// `"name"` alone refers to a struct that is being defined, and is held as opaque.
    fn struct_body(&mut self) -> Parsed<StructType> {
        let name = if self.peek() == b'"' {
            Some(self.quoted_name()?)
        } else {
            None
        };
        if name.is_some() && (!self.eat(",") || self.eat("opaque")) {
            return Ok(StructType {
                name,
                fields: None,
                packed: false,
            });
        }
        let packed = self.eat("packed");
        Ok(StructType {
            name,
            fields: Some(self.list("(", ")", Self::member_type)?),
            packed,
        })
    }

    fn llvm_function_body(&mut self) -> Parsed<TypeKind> {
        let result = Some(self.inner_llvm_type()?).filter(|ty| !ty.is_dialect("llvm.void"));
        let mut parameters = Vec::new();
        let mut variadic = false;
        self.delimited("(", ")", |parser| {
            variadic = parser.ellipsis()?;
            if !variadic {
                parameters.push(parser.member_type()?);
            }
            Ok(())
        })?;
        Ok(TypeKind::LlvmFunction {
            parameters,
            result,
            variadic,
        })
    }

    /// Takes the `...` that ends a parameter list, if it is there.
    pub fn ellipsis(&mut self) -> Parsed<bool> {
        let found = self.eat("...");
        if found && !self.sees(")") {
            Err(self.expected("')' after '...'"))
        } else {
            Ok(found)
        }
    }

    /// `4 x ptr` or `? x 4 x ptr`, which are builtin vectors since MLIR 21.
    fn mlir_19_vector_body(&mut self) -> Parsed<TypeKind> {
        let start = self.at;
        let (len, scalable) = match self.shape()?.as_deref() {
            Some(&[Some(len @ 1..)]) => (len, false),
            Some(&[None, Some(len @ 1..)]) => (len, true),
            _ => return Err(self.error_at(start, "expected 'N x type' or '? x N x type'")),
        };
        Ok(TypeKind::Vector {
            shape: vec![len as u64],
            scalable: vec![scalable],
            element: self.member_type()?,
        })
    }
}
