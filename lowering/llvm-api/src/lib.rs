//! Thin handles over LLVM's C API. Links no MLIR, so that the pass plugin can use it inside the compiler.

use anyhow::{Result, bail};
use hedra_cfg::Cfg;
use indexmap::IndexSet;
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMOpcode, analysis, bit_writer, ir_reader};
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

pub const NO_NAME: *const c_char = c"".as_ptr();

/// Follows one of LLVM's null-terminated lists.
pub fn list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

pub unsafe fn text(data: *const c_char, length: usize) -> String {
    let bytes = if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data.cast(), length) } };
    String::from_utf8_lossy(bytes).into_owned()
}

pub unsafe fn take_message(message: *mut c_char) -> String {
    let owned = unsafe { CStr::from_ptr(message) }.to_string_lossy().trim_end().to_string();
    unsafe { LLVMDisposeMessage(message) };
    owned
}

/// A module. It lives as long as the process, as does its context.
#[derive(Clone, Copy)]
pub struct Module(pub LLVMModuleRef);

impl Module {
    /// Reads text or bitcode.
    pub fn parse(source: &[u8], name: &Path) -> Result<Self> {
        Self::parse_in(unsafe { LLVMContextCreate() }, source, name)
    }

    /// A copy in the context of `other`.
    pub fn copy_beside(self, other: Module) -> Result<Self> {
        Self::parse_in(other.context(), &self.bitcode(), Path::new("copy"))
    }

    pub fn parse_in(context: LLVMContextRef, source: &[u8], name: &Path) -> Result<Self> {
        let name = CString::new(name.as_os_str().as_bytes())?;
        let (mut module, mut message) = (null_mut(), null_mut());
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(source.as_ptr().cast(), source.len(), name.as_ptr());
            let failed = ir_reader::LLVMParseIRInContext2(context, buffer, &mut module, &mut message) != 0;
            LLVMDisposeMemoryBuffer(buffer);
            if failed {
                bail!("{}", take_message(message));
            }
        }
        Ok(Self(module))
    }

    pub fn verify(self) -> Result<()> {
        let mut message = null_mut();
        let action = analysis::LLVMVerifierFailureAction::LLVMReturnStatusAction;
        if unsafe { analysis::LLVMVerifyModule(self.0, action, &mut message) } != 0 {
            bail!("invalid LLVM IR: {}", unsafe { take_message(message) });
        }
        Ok(())
    }

    pub fn context(self) -> LLVMContextRef {
        unsafe { LLVMGetModuleContext(self.0) }
    }

    pub fn source_path(self) -> PathBuf {
        unsafe { self.read_path(LLVMGetSourceFileName) }
    }

    pub fn identifier(self) -> PathBuf {
        unsafe { self.read_path(LLVMGetModuleIdentifier) }
    }

    unsafe fn read_path(self, get: unsafe extern "C" fn(LLVMModuleRef, *mut usize) -> *const c_char) -> PathBuf {
        OsStr::from_bytes(unsafe { CStr::from_ptr(get(self.0, &mut 0)) }.to_bytes()).into()
    }

    pub fn target_triple(self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.0)) }.to_string_lossy().into()
    }

    pub fn global(self, name: &CStr) -> Option<Value> {
        Value::present(unsafe { LLVMGetNamedGlobal(self.0, name.as_ptr()) })
    }

    pub fn named_metadata(self, name: &CStr) -> Vec<Value> {
        let mut nodes = vec![null_mut(); unsafe { LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr()) } as usize];
        unsafe { LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr()) };
        nodes.into_iter().map(Value).collect()
    }

    pub fn defined_functions(self) -> impl Iterator<Item = Value> {
        self.functions().into_iter().filter(|function| unsafe { LLVMIsDeclaration(function.0) } == 0)
    }

    pub fn take_target_from(self, other: Module) {
        unsafe {
            LLVMSetTarget(self.0, LLVMGetTarget(other.0));
            LLVMSetDataLayout(self.0, LLVMGetDataLayoutStr(other.0));
        }
    }

    pub fn functions(self) -> Vec<Value> {
        list(unsafe { LLVMGetFirstFunction(self.0) }, LLVMGetNextFunction).map(Value).collect()
    }

    pub fn function(self, name: &str) -> Option<Value> {
        Value::present(unsafe { LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len()) })
    }

    /// The function of this name, which is added if there is none.
    pub fn declare(self, name: &str, kind: LLVMTypeRef) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function(name, kind))
    }

    /// Declares an intrinsic that is overloaded on one type.
    pub fn declare_intrinsic(self, name: &str, mut overload: LLVMTypeRef) -> Value {
        let id = unsafe { LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) };
        Value(unsafe { LLVMGetIntrinsicDeclaration(self.0, id, &mut overload, 1) })
    }

    pub fn add_function(self, name: &str, kind: LLVMTypeRef) -> Value {
        let function = Value(unsafe { LLVMAddFunction(self.0, NO_NAME, kind) });
        unsafe { LLVMSetValueName2(function.0, name.as_ptr().cast(), name.len()) };
        function
    }

    pub fn bitcode(self) -> Vec<u8> {
        unsafe {
            let buffer = bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.0);
            let bytes =
                std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            bytes
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub LLVMValueRef);

pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Through how many calls it was inlined.
    pub inlined: usize,
    /// The source function: its linkage name if the debug info has one.
    pub function: String,
}

impl Value {
    pub fn present(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn is(self, test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        !unsafe { test(self.0) }.is_null()
    }

    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { text(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn kind(self) -> LLVMTypeRef {
        unsafe { LLVMTypeOf(self.0) }
    }

    /// Whether this is a `getelementptr` of constants.
    pub fn is_constant_offset(self) -> bool {
        self.is(LLVMIsAConstantExpr) && unsafe { LLVMGetConstOpcode(self.0) } == LLVMOpcode::LLVMGetElementPtr
    }

    pub fn opcode(self) -> LLVMOpcode {
        unsafe { LLVMGetInstructionOpcode(self.0) }
    }

    pub fn operands(self) -> Vec<Value> {
        (0..unsafe { LLVMGetNumOperands(self.0) })
            .map(|at| Value(unsafe { LLVMGetOperand(self.0, at as u32) }))
            .collect()
    }

    pub fn set_operand(self, position: usize, value: Value) {
        unsafe { LLVMSetOperand(self.0, position as u32, value.0) }
    }

    pub fn users(self) -> Vec<Value> {
        list(unsafe { LLVMGetFirstUse(self.0) }, LLVMGetNextUse)
            .map(|usage| Value(unsafe { LLVMGetUser(usage) }))
            .collect()
    }

    /// The block of an instruction.
    pub fn block(self) -> Block {
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    /// The values and blocks of a phi.
    pub fn incoming(self) -> Vec<(Value, Block)> {
        let pair = |at| unsafe { (Value(LLVMGetIncomingValue(self.0, at)), Block(LLVMGetIncomingBlock(self.0, at))) };
        (0..unsafe { LLVMCountIncoming(self.0) }).map(pair).collect()
    }

    pub fn add_incoming(self, mut value: Value, mut block: Block) {
        unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1) }
    }

    /// The function that a call or an invoke names.
    pub fn callee(self) -> Option<Value> {
        let calls = self.is(LLVMIsACallInst) || self.is(LLVMIsAInvokeInst);
        calls.then(|| Value(unsafe { LLVMGetCalledValue(self.0) })).filter(|callee| callee.is(LLVMIsAFunction))
    }

    pub fn blocks(self) -> Vec<Block> {
        list(unsafe { LLVMGetFirstBasicBlock(self.0) }, LLVMGetNextBasicBlock).map(Block).collect()
    }

    /// All the instructions of a function.
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(Block::instructions)
    }

    /// Whether a function or a call has an attribute.
    pub fn has_attribute(self, name: &str) -> bool {
        let get = if self.is(LLVMIsAFunction) { LLVMGetEnumAttributeAtIndex } else { LLVMGetCallSiteEnumAttribute };
        !unsafe { get(self.0, llvm_sys::LLVMAttributeFunctionIndex, attribute_kind(name)) }.is_null()
    }

    /// Where an instruction is in the source. Code from Rust's or C++'s standard library is where it was inlined.
    pub fn position(self) -> Option<Position> {
        let at = |location| unsafe {
            let (file, mut length) = (LLVMDIScopeGetFile(LLVMDILocationGetScope(location)), 0);
            let name = if file.is_null() { NO_NAME } else { LLVMDIFileGetFilename(file, &mut length) };
            Position {
                file: text(name, length as usize),
                line: LLVMDILocationGetLine(location),
                column: LLVMDILocationGetColumn(location),
                inlined: list(location, LLVMDILocationGetInlinedAt).count() - 1,
                function: get_function_name(LLVMGetTypeContext(self.kind()), LLVMDILocationGetScope(location)),
            }
        };
        let is_library = |file: &str| {
            ["library/core/", "library/alloc/", "library/std/", "include/c++/"].iter().any(|part| file.contains(part))
        };
        let mut positions = list(unsafe { LLVMInstructionGetDebugLoc(self.0) }, LLVMDILocationGetInlinedAt).map(at);
        positions.find(|position| position.inlined == 0 || !is_library(&position.file)).filter(|found| found.line != 0)
    }

    /// The metadata of some kind on an instruction.
    pub fn metadata(self, kind: &str) -> Option<Value> {
        Value::present(unsafe { LLVMGetMetadata(self.0, self.metadata_kind(kind)) })
    }

    /// The string that [`Value::set_note`] has attached to an instruction.
    pub fn note(self, kind: &str) -> Option<String> {
        self.metadata(kind)?.node_operands().first()?.as_string()
    }

    /// Whether a floating-point instruction has the fast-math `flag`.
    pub fn has_fast_math(self, flag: llvm_sys::LLVMFastMathFlags) -> bool {
        self.is(LLVMIsAInstruction)
            && unsafe { LLVMCanValueUseFastMathFlags(self.0) != 0 && LLVMGetFastMathFlags(self.0) & flag != 0 }
    }

    /// Attaches a node that holds one string.
    pub fn set_note(self, kind: &str, note: &str) {
        unsafe {
            let context = LLVMGetTypeContext(self.kind());
            let mut string = LLVMMDStringInContext2(context, note.as_ptr().cast(), note.len());
            self.set_metadata(kind, LLVMMDNodeInContext2(context, &mut string, 1));
        }
    }

    pub fn set_metadata(self, kind: &str, node: llvm_sys::prelude::LLVMMetadataRef) {
        unsafe {
            let node = LLVMMetadataAsValue(LLVMGetTypeContext(self.kind()), node);
            LLVMSetMetadata(self.0, self.metadata_kind(kind), node);
        }
    }

    fn metadata_kind(self, name: &str) -> u32 {
        unsafe { LLVMGetMDKindIDInContext(LLVMGetTypeContext(self.kind()), name.as_ptr().cast(), name.len() as u32) }
    }

    /// The operands of a metadata node that are there; none for anything else.
    pub fn node_operands(self) -> Vec<Value> {
        let operands = if self.is(LLVMIsAMDNode) { self.operands() } else { Vec::new() };
        operands.into_iter().filter(|operand| !operand.0.is_null()).collect()
    }

    /// The text of a metadata string.
    pub fn as_string(self) -> Option<String> {
        let mut length = 0;
        self.is(LLVMIsAMDString).then(|| unsafe { text(LLVMGetMDString(self.0, &mut length), length as usize) })
    }

    /// The initial value of a global variable.
    pub fn initializer(self) -> Option<Value> {
        self.is(LLVMIsAGlobalVariable).then(|| Value::present(unsafe { LLVMGetInitializer(self.0) }))?
    }

    /// The contents of a constant array of bytes.
    pub fn as_constant_bytes(self) -> Option<Vec<u8>> {
        (self.is(LLVMIsAConstantDataArray) && unsafe { LLVMIsConstantString(self.0) } != 0).then(|| unsafe {
            let mut length = 0;
            std::slice::from_raw_parts(LLVMGetAsString(self.0, &mut length).cast(), length).to_vec()
        })
    }

    /// The value of an integer constant, sign-extended.
    pub fn as_int(self) -> Option<i64> {
        let is_narrow = || unsafe { LLVMGetIntTypeWidth(self.kind()) } <= 64;
        (self.is(LLVMIsAConstantInt) && is_narrow()).then(|| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    /// The source type of a `getelementptr` instruction, if that is a struct.
    pub fn indexed_struct_type(self) -> Option<LLVMTypeRef> {
        let source = self.is(LLVMIsAGetElementPtrInst).then(|| unsafe { LLVMGetGEPSourceElementType(self.0) })?;
        (unsafe { LLVMGetTypeKind(source) } == llvm_sys::LLVMTypeKind::LLVMStructTypeKind).then_some(source)
    }

    /// A string attribute of a function.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let (index, mut length) = (llvm_sys::LLVMAttributeFunctionIndex, 0);
        let found = unsafe { LLVMGetStringAttributeAtIndex(self.0, index, key.as_ptr().cast(), key.len() as u32) };
        (!found.is_null()).then(|| unsafe { text(LLVMGetStringAttributeValue(found, &mut length), length as usize) })
    }

    pub fn set_string_attribute(self, key: &str, value: &str) {
        unsafe {
            let (context, key_length) = (LLVMGetTypeContext(self.kind()), key.len() as u32);
            let (key, value_length) = (key.as_ptr().cast(), value.len() as u32);
            let attribute = LLVMCreateStringAttribute(context, key, key_length, value.as_ptr().cast(), value_length);
            LLVMAddAttributeAtIndex(self.0, llvm_sys::LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Adds an attribute that has no value to a function or a call.
    pub fn add_attribute(self, name: &str) {
        let add = if self.is(LLVMIsAFunction) { LLVMAddAttributeAtIndex } else { LLVMAddCallSiteAttribute };
        unsafe {
            let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(self.kind()), attribute_kind(name), 0);
            add(self.0, llvm_sys::LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn erase(self) {
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }
}

/// The name of the subprogram around a scope.
fn get_function_name(context: LLVMContextRef, scope: LLVMMetadataRef) -> String {
    // A scope's operands are its file and its parent, and then a subprogram's name and linkage name.
    let operands = Value(unsafe { LLVMMetadataAsValue(context, scope) }).operands();
    if !matches!(unsafe { LLVMGetMetadataKind(scope) }, LLVMMetadataKind::LLVMDISubprogramMetadataKind) {
        return get_function_name(context, unsafe { LLVMValueAsMetadata(operands[1].0) });
    }
    [operands[3], operands[2]].into_iter().find_map(|name| Value::present(name.0)?.as_string()).unwrap_or_default()
}

/// Adds a property with no value to the `llvm.loop` metadata of a loop, given the terminators of its latches.
pub fn add_loop_property(branches: &[Value], name: &str) {
    let old_properties = branches[0].metadata("llvm.loop").into_iter().flat_map(Value::node_operands).skip(1);
    unsafe {
        let context = LLVMGetTypeContext(branches[0].kind());
        let mut string = LLVMMDStringInContext2(context, name.as_ptr().cast(), name.len());
        // A loop's node starts with a reference to itself.
        let placeholder = LLVMTemporaryMDNode(context, null_mut(), 0);
        let mut operands = vec![placeholder, LLVMMDNodeInContext2(context, &mut string, 1)];
        operands.splice(1..1, old_properties.map(|property| LLVMValueAsMetadata(property.0)));
        let node = LLVMMDNodeInContext2(context, operands.as_mut_ptr(), operands.len());
        LLVMMetadataReplaceAllUsesWith(placeholder, node);
        for branch in branches {
            LLVMSetMetadata(branch.0, branch.metadata_kind("llvm.loop"), LLVMMetadataAsValue(context, node));
        }
    }
}

pub fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub LLVMBasicBlockRef);

impl Block {
    pub fn append(function: Value) -> Self {
        Self(unsafe { LLVMAppendBasicBlockInContext(LLVMGetTypeContext(function.kind()), function.0, NO_NAME) })
    }

    pub fn instructions(self) -> Vec<Value> {
        list(unsafe { LLVMGetFirstInstruction(self.0) }, LLVMGetNextInstruction).map(Value).collect()
    }

    pub fn phis(self) -> Vec<Value> {
        let all = list(unsafe { LLVMGetFirstInstruction(self.0) }, LLVMGetNextInstruction).map(Value);
        all.take_while(|value| value.is(LLVMIsAPHINode)).collect()
    }

    /// The first instruction that another may go before.
    pub fn first_step(self) -> Value {
        let may_follow = |step: &Value| !step.is(LLVMIsAPHINode) && !step.is(LLVMIsALandingPadInst);
        self.instructions().into_iter().find(may_follow).expect("a block has a terminator")
    }

    pub fn terminator(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockTerminator(self.0) })
    }

    pub fn as_value(self) -> Value {
        Value(unsafe { LLVMBasicBlockAsValue(self.0) })
    }

    pub fn successors(self) -> Vec<Block> {
        let last = self.terminator().0;
        (0..unsafe { LLVMGetNumSuccessors(last) }).map(|at| Block(unsafe { LLVMGetSuccessor(last, at) })).collect()
    }
}

/// The blocks of a function that has a body, and their graph.
pub fn graph_of(function: Value) -> (IndexSet<Block>, Cfg) {
    let blocks: IndexSet<_> = function.blocks().into_iter().collect();
    let numbered = |block: &Block| block.successors().iter().filter_map(|next| blocks.get_index_of(next)).collect();
    let stops = |at: usize| blocks[at].terminator().opcode() != LLVMOpcode::LLVMRet;
    let cfg = Cfg::new(blocks.iter().map(numbered).collect(), stops);
    (blocks, cfg)
}

pub struct Builder(pub LLVMBuilderRef);

impl Builder {
    pub fn new(module: Module) -> Self {
        Self(unsafe { LLVMCreateBuilderInContext(module.context()) })
    }

    pub fn at_end(&self, block: Block) -> LLVMBuilderRef {
        unsafe { LLVMPositionBuilderAtEnd(self.0, block.0) };
        self.0
    }

    pub fn at_start(&self, block: Block) -> LLVMBuilderRef {
        unsafe { LLVMPositionBuilderBeforeDbgRecords(self.0, block.0, LLVMGetFirstInstruction(block.0)) };
        self.0
    }

    /// The call has the source position of `next`.
    pub fn call_before(&self, next: Value, callee: Value, arguments: &[Value]) -> Value {
        let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        unsafe {
            LLVMPositionBuilderBefore(self.0, next.0);
            LLVMSetCurrentDebugLocation2(self.0, LLVMInstructionGetDebugLoc(next.0));
            let (signature, count) = (LLVMGlobalGetValueType(callee.0), arguments.len() as u32);
            Value(LLVMBuildCall2(self.0, signature, callee.0, arguments.as_mut_ptr(), count, NO_NAME))
        }
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.0) }
    }
}
