//! The change that would free a nest.

use crate::{Remark, notes};

const ALLOCATE: &str = "allocate the memory before the loop";
const PRINT: &str = "do the input or output in a loop of its own";

/// A phrase of the reason, and its remedy. The first that fits is given.
const REMEDIES: &[(&str, &str)] = &[
    ("turned off", "remove `nounroll_and_jam` or the annotation `hedra.off`"),
    ("needs -O2", "add -O2 or -O3"),
    ("calls through a pointer", "call the function by name, so that it can be inlined"),
    ("alloc'", ALLOCATE),
    ("calls '_Zn", ALLOCATE),
    ("printf'", PRINT),
    ("calls '_FortranAio", PRINT),
    (
        "whose effects are unknown",
        "move the call out of the loop, or define the function in this file so that it is inlined",
    ),
    ("volatile or atomic", "work on a plain copy inside the loop"),
    ("several ways out", "leave by the loops' own tests, not by `return` or `goto`"),
    ("from its side", "enter each loop at its top"),
    (
        "trip count is not",
        "give the loop a bound that is known before it starts, and a constant step if it is the outermost",
    ),
    ("subscript is not", "mask the index to a known range, or read it from an array of indices"),
    ("testing its indices", "declare the pointers `restrict`, or put the loop that repeats it in this function"),
    ("address changes", "use a flat array, or keep the pointers in local variables"),
    ("integers wrap", "use a wider type for the counters and subscripts"),
    ("error exit", "test the data before or after the nest"),
    ("as different types", "access the array as one type"),
    ("fuses a multiplication", "add -ffp-contract=off"),
    ("at compile time in some", "compute those values into an array before the nest"),
    ("vector library of", "add -fapprox-func"),
    ("errno", "add -fno-math-errno"),
    ("vectors, aggregates", "use plain scalars of at most 64 bits"),
    ("over its budget", "split the nest into smaller ones"),
    ("it has more than", "split the nest into smaller ones"),
    ("overflow 64 bits", "use smaller constants in the bounds and subscripts"),
    ("would not round", "compute that function in a loop of its own, so that the rest can move"),
    ("under a condition on data", "read the element before the test"),
    ("data chooses the elements", "gather the elements into a plain array in a loop of its own"),
    ("cannot undo", "build without --hedra-verify"),
];

pub fn of(remark: &Remark) -> Option<&'static str> {
    let listed = REMEDIES.iter().find(|(phrase, _)| remark.message.contains(phrase)).map(|&(_, remedy)| remedy);
    let dependence = &remark.model["dependence"];
    let for_dependence = if dependence["float_sum"] == true {
        "a float sum keeps its order; -ffast-math lets it be reordered, which changes the last bits"
    } else if dependence["array"].is_string() {
        "write the results to another array than the one that is read, if the algorithm allows"
    } else {
        "compute the variable from the loop counters, or update it in a loop of its own"
    };
    listed.or(dependence.is_object().then_some(for_dependence)).filter(|_| notes::outcome(remark) == "unchanged")
}
