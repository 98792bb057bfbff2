//! Random damage to what Hedra parses itself: pass options, isl text in attributes, and JSCoP files.
//! Each input must be accepted or refused with an error, and never crash or hang hedra-opt.

use fastrand::Rng;
use hedra_snapshots::{Outcome, Sandbox};

const WORDS: &str = "0 -1 1 2 7 4294967296 9223372036854775807 -9223372036854775808 99999999999999999999999 1/2 NaN \
    infty i j n c0 S_outer0 S a [ ] ( ) { } , ; : = < >= + - * -> mod floor( exists or and true false ? . \u{e9}";

/// Replaces, inserts, repeats or drops one token.
fn garble(rng: &mut Rng, text: &str) -> String {
    let letters: Vec<_> = text.chars().collect();
    let is_word = |letter: &char| letter.is_alphanumeric() || *letter == '_';
    let mut tokens: Vec<String> = letters.chunk_by(|a, b| is_word(a) && is_word(b)).map(String::from_iter).collect();
    let words: Vec<_> = WORDS.split(' ').collect();
    // A word in the place of a word is the likeliest to get past the parser.
    let places: Vec<_> = (0..tokens.len()).filter(|&at| tokens[at].chars().all(|letter| is_word(&letter))).collect();
    let (Some(at), word) = (rng.choice(places), words[rng.usize(..words.len())]) else { return text.into() };
    let anywhere = rng.usize(..tokens.len());
    match rng.u8(..6) {
        0 => drop(tokens.remove(anywhere)),
        1 => tokens.insert(anywhere, word.into()),
        2 => tokens[at] = tokens[anywhere].clone(),
        3 => tokens[at] = format!("{} + {}", tokens[at], words[rng.usize(..9)]),
        4 => tokens[at] = words[rng.usize(..9)].into(),
        _ => tokens[at] = word.into(),
    }
    tokens.concat()
}

/// Garbles one of the quoted strings.
fn garble_a_string(rng: &mut Rng, text: &str) -> String {
    let mut parts: Vec<_> = text.split('"').map(String::from).collect();
    let at = 1 + 2 * rng.usize(..parts.len() / 2);
    parts[at] = garble(rng, &parts[at]);
    parts.join("\"")
}

#[track_caller]
fn survives(sandbox: &Sandbox, arguments: &str, input: &str) -> Outcome {
    let outcome = sandbox.run(&format!("ulimit -t 60; hedra-opt {arguments} -o /dev/null"));
    let explained = outcome.command.ends_with("(exit status: 1)") && !outcome.stderr.is_empty();
    let fault = outcome.stderr.split_once("panicked").map(|(_, rest)| rest);
    let said = fault.unwrap_or(&outcome.stderr);
    assert!((outcome.success || explained) && fault.is_none(), "{}\n{said:.2000}\n{input:.4000}", outcome.command);
    outcome
}

const MODEL: &str = r#"func.func @f(%n: i64, %a: !llvm.ptr, %b: !llvm.ptr) -> i1 {
  %ran = poly.scop "cpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["8*n", "8"] of i64 at %a : !llvm.ptr
    poly.array "b" "program" ["8"] of i64 at %b : !llvm.ptr
    poly.loop "sequential" "{ S[i, j] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, j] -> [(j)] }" {
        poly.stmt "[n] -> { S[i, j] : 0 <= i < n and 0 <= j <= i + 1 }" order "{ S[i, j] -> [0, i, 0, j, 0] }" {
          %x = poly.load "{ S[i, j] -> b[j + 1] }" : i64
          %y = poly.value "[n] -> { S[i, j] -> [(2 * i + n)] }"
          %z = arith.addi %x, %y : i64
          poly.store %z to "{ S[i, j] -> a[i, j] }" : i64
        }
      }
    }
  }
  return %ran : i1
}
"#;

#[test]
fn isl_text_in_attributes() {
    let rng = &mut Rng::with_seed(1);
    let models: Vec<_> = (0..600).map(|_| garble_a_string(rng, MODEL)).collect();
    let sandbox = Sandbox::with(&[("models.mlir", &models.join("// -----\n"))]);
    let arguments = "models.mlir --split-input-file --pass-pipeline='builtin.module(hedra-cpu{always})'";
    let said = survives(&sandbox, arguments, "").stderr;
    assert!(said.matches("error: ").count() > 200 && said.matches("nest optimised").count() > 30, "{said:.4000}");
}

#[test]
fn pass_options() {
    let (rng, sandbox) = (&mut Rng::with_seed(2), Sandbox::with(&[("model.mlir", MODEL)]));
    let pipelines = [
        ("", "poly-raise", "always=true granularity=bb", ""),
        ("poly-schedule,", "poly-tile", "sizes=32,8", ",poly-check,poly-lower-cpu"),
        ("", "poly-machine", "vector-bytes=32 registers=16 l2-bytes=4096", ",hedra-cpu"),
        ("", "hedra-cpu", "always trace=true threads=false", ""),
        ("", "hedra-cuda", "arch=sim always block=8,4 tile=4 max-grid=9", ""),
    ];
    let accepted = pipelines.iter().cycle().take(150).filter(|(before, pass, options, after)| {
        let pipeline = format!("builtin.module({before}{pass}{{{}}}{after})", garble(rng, options));
        survives(&sandbox, &format!("model.mlir --pass-pipeline='{pipeline}'"), &pipeline).success
    });
    assert!((5..140).contains(&accepted.count()));
}

#[test]
fn jscop_files() {
    const NAME: &str = "clamp___%test---%exit.jscop";
    let file = include_str!("../passes/poly-import-jscop/clamp___%test---%exit.jscop.partial");
    let sandbox = Sandbox::with(&[("clamp.ll", include_str!("../passes/poly-import-jscop/clamp.ll"))]);
    let passes = "poly-raise{granularity=scalar-indep},poly-import-jscop,poly-check,poly-lower-cpu{always}";
    let rng = &mut Rng::with_seed(3);
    let accepted = (0..150).filter(|round| {
        let garbled = if round % 4 == 0 { garble(rng, file) } else { garble_a_string(rng, file) };
        std::fs::write(sandbox.path().join(NAME), &garbled).unwrap();
        survives(&sandbox, &format!("clamp.ll --no-prepare --pass-pipeline='builtin.module({passes})'"), &garbled)
            .success
    });
    assert!((5..140).contains(&accepted.count()));
}
