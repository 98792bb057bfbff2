//! Runs the threads of a launch, and answers the calls that replace NVVM's intrinsics in a simulated kernel.

use super::memory::{Buffer, Memory};
use super::race::{Access, Clock};
use super::shuffle::{Exchange, Offer};
use super::violation;
use super::warp::{Site, WARP, Warp};
use crate::device::{Failure, Launch, Result};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

const STACK_BYTES: usize = 128 << 10;
/// The blocks of a resident kernel that the device holds at once.
const RESIDENT_BLOCKS: u32 = 3;
/// Set in the number of a barrier that is for the whole grid.
const WHOLE_GRID: u32 = 1 << 31;
/// What a thread that stops at a shuffle gives for the number of its barrier.
const SHUFFLE: u32 = u32::MAX;

/// The stacks of finished threads, kept for the next block.
pub type Stacks = Vec<DefaultStack>;

/// What a running kernel can reach.
pub struct Machine {
    pub global: Memory,
    shared: Buffer,
    clock: Clock,
    /// The thread's index, the block's size, the block's index and the grid's size.
    registers: [[u32; 3]; 4],
    /// Suspends the running thread, and tells the scheduler at which barrier.
    yielder: *const Yielder<(), u32>,
    warp: Option<Warp>,
    /// The running thread's place in its warp.
    lane: usize,
    exchange: Exchange,
    /// The first violation. The offending thread goes on with `scrap` for memory until its turn ends.
    outcome: Result,
    scrap: [u128; 4],
}

impl Machine {
    pub fn new(count: bool) -> Self {
        let (global, shared, clock, registers, lane, exchange, scrap) = Default::default();
        Self {
            global,
            shared,
            clock,
            registers,
            yielder: null(),
            warp: count.then(Warp::default),
            lane,
            exchange,
            outcome: Ok(()),
            scrap,
        }
    }
}

thread_local! {
    static MACHINE: Cell<*mut Machine> = const { Cell::new(null_mut()) };
}

/// `work` must not run a kernel or suspend.
fn with_machine<T>(work: impl FnOnce(&mut Machine) -> T) -> T {
    // SAFETY: `run` set the pointer, and all use of the machine during a launch goes through here.
    work(unsafe { &mut *MACHINE.get() })
}

fn points([nx, ny, nz]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
}

/// # Safety
/// `entry` must take the launch's arguments.
pub unsafe fn run(
    machine: &mut Machine,
    stacks: &mut Stacks,
    launch: &Launch,
    entry: unsafe extern "C" fn(*mut *mut c_void),
) -> Result {
    let arguments = launch.arguments;
    let thread = move || unsafe { entry(arguments) };
    machine.clock.launch = machine.clock.now + 1;
    machine.yielder = null();
    machine.exchange = Exchange::default();
    MACHINE.set(machine);
    if launch.kernel.is_resident() {
        let grid = [launch.grid[0].min(RESIDENT_BLOCKS), launch.grid[1], launch.grid[2]];
        return run_together(&Launch { grid, ..*launch }, points(grid), stacks, thread);
    }
    points(launch.grid).try_for_each(|block| {
        if launch.kernel.barriers > 0 {
            return run_together(launch, [block].into_iter(), stacks, thread);
        }
        let to_the_end = |_| {
            thread();
            None
        };
        let mut shared = Buffer::poisoned(launch.kernel.shared_bytes as usize)?;
        in_block(launch, block, &mut shared, || phase(launch.block, to_the_end)).map(drop)
    })
}

fn in_block<T>(launch: &Launch, block: [u32; 3], shared: &mut Buffer, work: impl FnOnce() -> T) -> T {
    with_machine(|machine| {
        std::mem::swap(&mut machine.shared, shared);
        machine.registers = [[0; 3], launch.block, block, launch.grid];
        machine.clock.block = machine.clock.now + 1;
    });
    let result = work();
    with_machine(|machine| std::mem::swap(&mut machine.shared, shared));
    result
}

/// Runs some blocks to their end, each in turn up to the next barrier for the whole grid.
fn run_together(
    launch: &Launch,
    blocks: impl Iterator<Item = [u32; 3]>,
    stacks: &mut Stacks,
    thread: impl Fn() + Copy + 'static,
) -> Result {
    let with_memory = |block| Ok((block, Buffer::poisoned(launch.kernel.shared_bytes as usize)?));
    let mut blocks = blocks.map(with_memory).collect::<Result<Vec<_>>>()?;
    let each = points(launch.block).count();
    while stacks.len() < each * blocks.len() {
        let stack = DefaultStack::new(STACK_BYTES);
        stacks.push(stack.map_err(|error| Failure::Unavailable(format!("the simulator has no stack: {error}")))?);
    }
    let body = move |yielder: &Yielder<(), u32>, ()| {
        with_machine(|machine| machine.yielder = yielder);
        thread();
    };
    let mut threads: Vec<_> =
        stacks.drain(..each * blocks.len()).map(|stack| Coroutine::with_stack(stack, body)).collect();
    let outcome = loop {
        let stops = blocks.iter_mut().zip(threads.chunks_mut(each)).map(|((block, shared), threads)| {
            in_block(launch, *block, shared, || {
                loop {
                    match phase(launch.block, |number| threads[number].resume(()).as_yield()) {
                        Ok(Some(site)) if site & WHOLE_GRID == 0 => {}
                        stop => break stop,
                    }
                }
            })
        });
        match stops.collect::<Result<Vec<_>>>() {
            Ok(stops) if stops.iter().any(|stop| *stop != stops[0]) => {
                break violation("the grid's blocks do not reach the same barrier".into());
            }
            Ok(stops) if stops[0].is_some() => with_machine(|machine| machine.clock.launch = machine.clock.now + 1),
            ended => break ended.map(drop),
        }
    };
    for mut thread in threads {
        // SAFETY: a kernel's frames own nothing.
        unsafe { thread.force_reset() };
        stacks.push(thread.into_stack());
    }
    outcome
}

/// Gives each thread a turn, and returns the barrier at which they all stopped, or `None` if they all ended.
/// A warp's lanes take one more turn after each shuffle.
fn phase(block: [u32; 3], mut turn: impl FnMut(usize) -> Option<u32>) -> Result<Option<u32>> {
    with_machine(|machine| machine.clock.phase = machine.clock.now + 1);
    let (threads, mut agreed): (Vec<_>, _) = (points(block).collect(), None);
    let mut run = |number: usize| {
        with_machine(|machine| {
            (machine.registers[0], machine.lane) = (threads[number], number % WARP);
            machine.clock.now = machine.clock.phase + 1 + number as u64;
        });
        let stop = turn(number);
        with_machine(|machine| {
            machine.warp.iter_mut().for_each(Warp::next_thread);
            let what = match std::mem::replace(&mut machine.outcome, Ok(())) {
                Err(Failure::Violation(what)) => what,
                _ if stop != Some(SHUFFLE) && *agreed.get_or_insert(stop) != stop => {
                    "the block's threads do not reach the same barrier".into()
                }
                outcome => return outcome,
            };
            violation(format!("block {:?}, thread {:?}: {what}", machine.registers[2], threads[number]))
        })
    };
    let outcome = (0..threads.len()).step_by(WARP).try_for_each(|first| {
        let mut lanes: Vec<_> = (0..WARP.min(threads.len() - first)).collect();
        while !lanes.is_empty() {
            lanes.iter().try_for_each(|lane| run(first + lane))?;
            lanes = with_machine(|machine| {
                machine.warp.iter_mut().for_each(|warp| warp.take_cost().publish());
                let refuse =
                    |what| violation(format!("block {:?}, warp {}: {what}", machine.registers[2], first / WARP));
                machine.exchange.settle().or_else(refuse)
            })?;
        }
        Ok(())
    });
    with_machine(|machine| machine.clock.now = machine.clock.phase + threads.len() as u64);
    outcome.map(|()| agreed.flatten())
}

/// Special register `number`: x, y and z of tid, ntid, ctaid and nctaid, in that order.
#[unsafe(no_mangle)]
pub extern "C" fn hedra_sim_register(number: u32) -> u32 {
    with_machine(|machine| machine.registers.as_flattened()[number as usize])
}

#[unsafe(no_mangle)]
pub extern "C" fn hedra_sim_barrier(site: u32) {
    let yielder = with_machine(|machine| machine.yielder);
    // SAFETY: a kernel with barriers runs in coroutines, and this is the yielder of the one that is running.
    unsafe { (*yielder).suspend(site) };
    with_machine(|machine| machine.yielder = yielder);
}

#[unsafe(no_mangle)]
pub extern "C" fn hedra_sim_grid_barrier(site: u32) {
    hedra_sim_barrier(site | WHOLE_GRID);
}

/// `shfl.sync.bfly`. `clamp` has the last lane that may be read, and above that the bits that number segments.
#[unsafe(no_mangle)]
pub extern "C" fn hedra_sim_shuffle(site: u32, lanes: u32, value: u32, bits: u32, clamp: u32) -> u32 {
    let lane = with_machine(|machine| machine.lane);
    let [bits, last, segment] = [bits, clamp, clamp >> 8].map(|field| field as usize % WARP);
    let source = Some(lane ^ bits).filter(|&source| source <= lane & segment | last & !segment).unwrap_or(lane);
    with_machine(|machine| machine.exchange.offers[lane] = Some(Offer { site, lanes, value, source }));
    hedra_sim_barrier(SHUFFLE);
    with_machine(|machine| machine.exchange.received[lane])
}

fn checked(site: Site, address: u64, access: Access) -> *mut u8 {
    with_machine(|machine| {
        let place =
            if site.shared { Ok((&mut machine.shared, address as usize)) } else { machine.global.find(address) };
        if let Some(warp) = &mut machine.warp {
            warp.record(site, address);
        }
        let bytes =
            place.and_then(|(buffer, offset)| buffer.access(offset, site.size as usize, access, &machine.clock));
        bytes.unwrap_or_else(|failure| {
            if machine.outcome.is_ok() {
                machine.outcome = Err(failure);
            }
            machine.scrap.as_mut_ptr().cast()
        })
    })
}

/// Checks an access to global memory by instruction `number`, and returns where the bytes really are.
#[unsafe(no_mangle)]
pub extern "C" fn hedra_sim_global(address: u64, size: u64, access: Access, number: u32) -> *mut u8 {
    checked(Site { number, shared: false, size }, address, access)
}

/// The same for shared memory, whose addresses start at zero.
#[unsafe(no_mangle)]
pub extern "C" fn hedra_sim_shared(address: u64, size: u64, access: Access, number: u32) -> *mut u8 {
    checked(Site { number, shared: true, size }, address, access)
}
