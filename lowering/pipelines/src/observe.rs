//! The passes that the options `report` and `verify` add to a pipeline. Each text starts with its comma.

use anyhow::{Result, bail};
use hedra_bridge::Options;

/// What follows `poly-raise`.
pub fn raised(options: &Options) -> Result<String> {
    Ok(describe(options, true)? + if options.flag("verify")? { ",poly-verify" } else { "" })
}

/// What follows the last change to a model.
pub fn tuned(options: &Options) -> Result<String> {
    describe(options, false)
}

fn describe(options: &Options, before: bool) -> Result<String> {
    Ok(match options.get::<String>("report")?.as_deref() {
        None | Some("false") => String::new(),
        Some(detail @ ("true" | "full")) => format!(",poly-describe{{before={before} full={}}}", detail == "full"),
        Some(other) => bail!("'{other}' is not a valid value for option 'report': it takes true, false or full"),
    })
}
