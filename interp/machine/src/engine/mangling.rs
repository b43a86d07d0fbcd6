//! C++ functions by the names that their authors gave them.

use cpp_demangle::{DemangleOptions, Symbol};

/// The name with its template arguments and parameters, and the name without the parameters.
fn demangled(symbol: &str) -> Option<[String; 2]> {
    symbol.strip_prefix("_Z")?;
    let symbol = Symbol::new(symbol).ok()?;
    let options = DemangleOptions::new().no_return_type();
    let whole = symbol.demangle_with_options(&options).ok()?;
    let bare = symbol.demangle_with_options(&options.no_params()).ok()?;
    Some([whole, bare])
}

pub(super) fn readable(symbol: &str) -> String {
    demangled(symbol).map_or_else(|| symbol.into(), |[whole, _]| whole)
}

/// Whether `wanted` is the symbol's name in C++. It may leave out the namespaces, the template
/// arguments, the parameters and any spaces.
pub(super) fn names(symbol: &str, wanted: &str) -> bool {
    let Some([whole, bare]) = demangled(symbol) else {
        return false;
    };
    let wanted = wanted.replace(' ', "");
    let template = bare.split('<').next().unwrap_or_default();
    [&whole, &bare, template].into_iter().any(|spelling| {
        let spelling = spelling.replace(' ', "");
        let namespaces = spelling.strip_suffix(&wanted);
        namespaces.is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    })
}
