//! From the class of a pass, which a dump's header has, to the name that `opt -passes` takes.

/// The optimisations whose name does not follow from their class.
const IRREGULAR: [(&str, &str); 54] = [
    ("AggressiveInstCombine", "aggressive-instcombine"),
    ("AlwaysInliner", "always-inline"),
    ("ArgumentPromotion", "argpromotion"),
    ("BreakCriticalEdges", "break-crit-edges"),
    ("CallSiteSplitting", "callsite-splitting"),
    ("CanonicalizeFreezeInLoops", "canon-freeze"),
    ("ConstantHoisting", "consthoist"),
    ("ConstantMerge", "constmerge"),
    ("ControlHeightReduction", "chr"),
    ("CorrelatedValuePropagation", "correlated-propagation"),
    ("DeadArgumentElimination", "deadargelim"),
    ("EliminateAvailableExternally", "elim-avail-extern"),
    ("EntryExitInstrumenter", "ee-instrument"),
    ("ForceFunctionAttrs", "forceattrs"),
    ("GlobalDCE", "globaldce"),
    ("GlobalOpt", "globalopt"),
    ("GlobalSplit", "globalsplit"),
    ("HotColdSplitting", "hotcoldsplit"),
    ("IROutliner", "iroutliner"),
    ("IndVarSimplify", "indvars"),
    ("InferFunctionAttrs", "inferattrs"),
    ("Inliner", "inline"),
    ("InstCombine", "instcombine"),
    ("InstSimplify", "instsimplify"),
    ("LibCallsShrinkWrap", "libcalls-shrinkwrap"),
    ("LoopExtractor", "loop-extract"),
    ("LoopFullUnroll", "loop-unroll-full"),
    ("LoopFuse", "loop-fusion"),
    ("LoopIdiomRecognize", "loop-idiom"),
    ("LoopInstSimplify", "loop-instsimplify"),
    ("LoopLoadElimination", "loop-load-elim"),
    ("LoopSimplifyCFG", "loop-simplifycfg"),
    ("LoopStrengthReduce", "loop-reduce"),
    ("LowerExpectIntrinsic", "lower-expect"),
    ("MemCpyOpt", "memcpyopt"),
    ("MergeFunctions", "mergefunc"),
    ("MergeICmps", "mergeicmps"),
    ("MergedLoadStoreMotion", "mldst-motion"),
    ("ModuleInliner", "module-inline"),
    ("NewGVN", "newgvn"),
    ("OpenMPOpt", "openmp-opt"),
    ("OpenMPOptCGSCC", "openmp-opt-cgscc"),
    ("PartiallyInlineLibCalls", "partially-inline-libcalls"),
    ("PostOrderFunctionAttrs", "function-attrs"),
    ("Promote", "mem2reg"),
    ("RegToMem", "reg2mem"),
    ("ReversePostOrderFunctionAttrs", "rpo-function-attrs"),
    ("SimplifyCFG", "simplifycfg"),
    ("Sinking", "sink"),
    ("StraightLineStrengthReduce", "slsr"),
    ("StructurizeCFG", "structurizecfg"),
    ("TailCallElim", "tailcallelim"),
    ("UnifyFunctionExitNodes", "mergereturn"),
    ("WholeProgramDevirt", "wholeprogramdevirt"),
];

/// Most names are the words of the class, in lower case and joined by hyphens.
pub(super) fn flag_of(class: &str) -> String {
    let class = class.split('<').next().unwrap_or(class);
    let class = class.rsplit("::").next().unwrap_or(class);
    let stem = class.strip_suffix("Pass").unwrap_or(class);
    if let Some((_, flag)) = IRREGULAR.iter().find(|(known, _)| *known == stem) {
        return (*flag).to_owned();
    }
    let letters: Vec<char> = stem.chars().collect();
    let is_lower = |index: usize| letters.get(index).is_some_and(char::is_ascii_lowercase);
    let mut flag = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_word = index > 0 && letters[index - 1].is_ascii_alphabetic();
        if letter.is_ascii_uppercase()
            && follows_word
            && (is_lower(index - 1) || is_lower(index + 1))
        {
            flag.push('-');
        }
        flag.push(letter.to_ascii_lowercase());
    }
    flag
}

#[cfg(test)]
mod tests {
    use super::flag_of;

    #[test]
    fn a_class_gives_the_name_that_opt_takes() {
        for (class, flag) in [
            ("InstCombinePass", "instcombine"),
            ("SLPVectorizerPass", "slp-vectorizer"),
            ("EarlyCSEPass", "early-cse"),
            ("Float2IntPass", "float2int"),
            ("GVNPass", "gvn"),
            ("acme::FoldTilesPass<4>", "fold-tiles"),
        ] {
            assert_eq!(flag_of(class), flag);
        }
    }
}
