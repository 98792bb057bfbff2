//! The command line, with the contents of its response files. Works on bytes, as paths are.

use crate::memory_file::create_memory_file;
use anyhow::{Result, ensure};
use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
};

const MAX_RESPONSE_FILE_DEPTH: usize = 64;

pub struct CommandLine(Vec<Argument>);

struct Argument {
    text: OsString,
    /// As its response file spells it, with quotes. That is passed on unchanged, for the compiler to interpret.
    spelling: Vec<u8>,
    /// The contents, if it names a response file that can be read. The compiler reports any other.
    contents: Option<CommandLine>,
}

/// Splits a response file into arguments and their spellings, by GNU quoting.
fn tokenize(mut text: &[u8]) -> Vec<(OsString, Vec<u8>)> {
    let mut tokens = Vec::new();
    while let start @ [_, ..] = text.trim_ascii_start() {
        let (mut token, mut quote) = (Vec::new(), None);
        text = start;
        while let Some(&byte) = text.split_off_first() {
            match (byte, quote) {
                (b'\\', _) => token.extend(text.split_off_first()),
                (_, None) if byte.is_ascii_whitespace() => break,
                (b'"' | b'\'', None) => quote = Some(byte),
                _ if quote == Some(byte) => quote = None,
                _ => token.push(byte),
            }
        }
        tokens.push((OsString::from_vec(token), start[..start.len() - text.len()].into()));
    }
    tokens
}

/// As clang, takes a byte order mark to mean UTF-8 or UTF-16.
fn read_response_file(argument: &OsStr) -> Option<Vec<u8>> {
    let path = OsStr::from_bytes(argument.as_bytes().strip_prefix(b"@")?);
    // Reading a pipe here would leave nothing for the compiler.
    let bytes = fs::metadata(path).ok()?.is_file().then(|| fs::read(path).ok())??;
    let encoding = encoding_rs::Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
    Some(encoding.map(|encoding| encoding.decode(&bytes).0.as_bytes().into()).unwrap_or(bytes))
}

impl CommandLine {
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        Self::from_tokens(arguments.into_iter().map(|text| (text, Vec::new())).collect(), 0)
    }

    fn from_tokens(tokens: Vec<(OsString, Vec<u8>)>, depth: usize) -> Result<Self> {
        let expand = |(text, spelling): (OsString, _)| {
            ensure!(depth < MAX_RESPONSE_FILE_DEPTH, "response file '{}' includes itself", text.display());
            let contents = read_response_file(&text).map(|bytes| Self::from_tokens(tokenize(&bytes), depth + 1));
            Ok(Argument { contents: contents.transpose()?, text, spelling })
        };
        tokens.into_iter().map(expand).collect::<Result<_>>().map(Self)
    }

    fn flatten(&self) -> Vec<&Argument> {
        self.0.iter().flat_map(|argument| argument.contents.as_ref().map_or(vec![argument], Self::flatten)).collect()
    }

    /// The arguments, with each response file replaced by its contents.
    pub fn expand(&self) -> Vec<&OsStr> {
        self.flatten().into_iter().map(|argument| argument.text.as_os_str()).collect()
    }

    /// The arguments for the compiler, without those for which `is_removed` holds. A response file that has one is
    /// replaced by a copy.
    pub fn without(&self, is_removed: impl Fn(&OsStr) -> bool) -> Result<Vec<OsString>> {
        let rewrite = |argument: &Argument| {
            let contents = argument.contents.as_ref().map(Self::flatten).unwrap_or_default();
            let (removed, kept): (Vec<_>, Vec<_>) = contents.into_iter().partition(|inner| is_removed(&inner.text));
            if removed.is_empty() {
                return Ok(argument.text.clone());
            }
            let spellings: Vec<_> = kept.iter().map(|inner| &inner.spelling[..]).collect();
            Ok(format!("@{}", create_memory_file("arguments", &spellings.join(&b'\n'))?).into())
        };
        self.0.iter().filter(|argument| !is_removed(&argument.text)).map(rewrite).collect()
    }
}
