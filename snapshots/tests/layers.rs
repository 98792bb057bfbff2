//! The shape of the workspace: which way imports point, and where `unsafe` may be.

use std::{fs, path::PathBuf};

const LAYERS: [&str; 5] = ["tools", "snapshots", "lowering", "passes", "dialects"];

struct Crate {
    name: String,
    layer: usize,
    manifest: String,
}

fn crates() -> Vec<Crate> {
    let of_layer = |(layer, folder): (usize, &str)| {
        let folder = PathBuf::from("..").join(folder);
        let folders = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).chain([folder]);
        folders.filter_map(|folder| fs::read_to_string(folder.join("Cargo.toml")).ok()).map(move |manifest| Crate {
            name: manifest.split('"').nth(1).unwrap().into(),
            layer,
            manifest,
        })
    };
    LAYERS.into_iter().enumerate().flat_map(of_layer).collect()
}

#[test]
fn imports_point_down() {
    let crates = crates();
    let mut imports = 0;
    for user in &crates {
        for name in user.manifest.lines().filter_map(|line| line.split(['.', ' ']).next()) {
            if let Some(used) = crates.iter().find(|used| used.name == name) {
                assert!(used.layer >= user.layer, "{} imports {name} from {}/", user.name, LAYERS[used.layer]);
                imports += 1;
            }
        }
    }
    assert!(imports > crates.len(), "the manifests were misread");
}

#[test]
fn only_the_foreign_interfaces_may_be_unsafe() {
    assert!(fs::read_to_string("../Cargo.toml").unwrap().contains("unsafe_code = \"forbid\""));
    let exempt = crates().into_iter().filter(|it| !it.manifest.contains("[lints]\nworkspace = true"));
    let mut names: Vec<_> = exempt.map(|it| it.name).collect();
    names.sort();
    assert_eq!(
        names,
        [
            "hedra-bridge",
            "hedra-isl",
            "hedra-llvm-api",
            "hedra-llvm-ir",
            "hedra-plugin",
            "hedra-runtime",
            "hedra-support"
        ]
    );
}
