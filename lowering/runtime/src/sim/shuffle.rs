//! The exchange of registers among the lanes of a warp.

use super::warp::WARP;

/// What a lane waits at a butterfly shuffle with.
#[derive(Clone, Copy)]
pub struct Offer {
    pub site: u32,
    /// A bit for each lane that takes part.
    pub lanes: u32,
    pub value: u32,
    /// The lane whose value it takes.
    pub source: usize,
}

#[derive(Default)]
pub struct Exchange {
    pub offers: [Option<Offer>; WARP],
    pub received: [u32; WARP],
}

impl Exchange {
    /// Once every lane has stopped: hands the values over, and returns the lanes that can go on.
    pub fn settle(&mut self) -> Result<Vec<usize>, String> {
        let (offers, mut served) = (std::mem::take(&mut self.offers), Vec::new());
        for (lane, offer) in offers.iter().enumerate() {
            let Some(offer) = offer else { continue };
            let is_named = |lane: usize| offer.lanes >> lane & 1 == 1;
            let is_here = |other: &Offer| (other.site, other.lanes) == (offer.site, offer.lanes);
            if let Some(absent) = (0..WARP).find(|&other| is_named(other) && offers[other].filter(is_here).is_none()) {
                return Err(format!("lane {absent} does not reach a shuffle that names it"));
            }
            let source = offers[offer.source].filter(|_| is_named(lane) && is_named(offer.source));
            self.received[lane] = source.ok_or("a shuffle involves a lane that it does not name")?.value;
            served.push(lane);
        }
        Ok(served)
    }
}
