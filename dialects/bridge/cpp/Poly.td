// The poly dialect. Its verifier and all that gives these ops meaning are in the hedra-poly crate.

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Poly_Dialect : Dialect {
  let name = "poly";
  let cppNamespace = "::hedra";
  let summary = "Loop nests as integer sets, access relations and a schedule tree";
}

class Poly_Op<string mnemonic, list<Trait> traits = []> : Op<Poly_Dialect, mnemonic, traits>;

def Poly_InTree : ParentOneOf<["ScopOp", "LoopOp"]>;
def Poly_InStmt : ParentOneOf<["StmtOp", "RepeatOp"]>;
def Poly_Scalar : AnyTypeOf<[AnySignlessInteger, F32, F64]>;

def Poly_ScopOp : Poly_Op<"scop", [NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "A modelled loop nest, which yields whether it ran";
  let description = [{
    Runs only if the parameters lie in `assumed` and no written array overlaps another.
    Otherwise it has no effect and yields false, and the caller runs the original loops.
  }];
  let arguments = (ins StrAttr:$target, Variadic<I64>:$parameters, StrAttr:$assumed);
  let results = (outs I1:$ran);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$target `(` $parameters `)` `assuming` $assumed attr-dict-with-keyword $body";
  let hasRegionVerifier = 1;
}

def Poly_ArrayOp : Poly_Op<"array", [HasParent<"ScopOp">]> {
  let summary = "An array: the program's own at `base`, with byte strides, or one that the nest allocates";
  let description = [{
    What the nest leaves in a `dead` array of the program's is never read. The `reach` of an `unmeasured` one leaves
    out indices, since `restrict` keeps it apart from all that is written.
  }];
  let arguments = (ins StrAttr:$id, StrAttr:$storage, StrArrayAttr:$shape, TypeAttr:$element,
                       Optional<AnyType>:$base, OptionalAttr<I64Attr>:$table_rank, OptionalAttr<I64Attr>:$cell,
                       OptionalAttr<StrArrayAttr>:$indexed_by, OptionalAttr<StrArrayAttr>:$reach,
                       OptionalAttr<I64Attr>:$record, UnitAttr:$dead, UnitAttr:$unmeasured);
  let assemblyFormat = "$id $storage $shape `of` $element (`at` $base^ `:` type($base))? attr-dict";
}

def Poly_LoopOp : Poly_Op<"loop", [Poly_InTree, NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "Runs the statement instances inside it in rising order of `value`";
  let arguments = (ins StrAttr:$role, StrAttr:$value, UnitAttr:$holds, UnitAttr:$barrier, UnitAttr:$combines,
                       OptionalAttr<I64Attr>:$tile, OptionalAttr<I64Attr>:$extent);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$role $value attr-dict-with-keyword $body";
}

def Poly_StmtOp : Poly_Op<"stmt", [Poly_InTree, NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "Code that runs once for each point of `domain`";
  let description = [{ `order` gives each instance's time in the original program. }];
  let arguments = (ins StrAttr:$domain, OptionalAttr<StrAttr>:$order);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$domain (`order` $order^)? attr-dict-with-keyword $body";
}

def Poly_RepeatOp : Poly_Op<"repeat", [Poly_InStmt, SingleBlock]> {
  let summary = "A loop inside a statement, which runs at least once if `condition` is true";
  let description = [{
    The body's arguments are an i1 that is true, and the carried values. Each access in it needs a condition.
    If the loop does not run, the results that depend on those arguments are zero.
  }];
  let arguments = (ins I1:$condition, Variadic<Poly_Scalar>:$starts);
  let results = (outs Variadic<Poly_Scalar>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `if` $condition (`from` $starts^ `:` type($starts))? (`->` type($results)^)? attr-dict-with-keyword $body
  }];
}

def Poly_AgainOp : Poly_Op<"again", [HasParent<"RepeatOp">, Terminator]> {
  let summary = "Ends a round, with the next carried values and then the loop's results";
  let arguments = (ins I1:$condition, Variadic<Poly_Scalar>:$values);
  let assemblyFormat = "`if` $condition (`with` $values^ `:` type($values))? attr-dict";
}

def Poly_ValueOp : Poly_Op<"value", [Poly_InStmt]> {
  let summary = "A quasi-affine function of the statement's instance";
  let arguments = (ins StrAttr:$function);
  let results = (outs I64:$result);
  let assemblyFormat = "$function attr-dict";
}

def Poly_LoadOp : Poly_Op<"load", [Poly_InStmt]> {
  let summary = "Reads an element; yields zero, and reads nothing, where `condition` is false";
  let arguments = (ins StrAttr:$element, OptionalAttr<StrAttr>:$was, UnitAttr:$held, Optional<I1>:$condition);
  let results = (outs Poly_Scalar:$result);
  let assemblyFormat = "$element (`was` $was^)? (`if` $condition^)? attr-dict `:` type($result)";
}

def Poly_StoreOp : Poly_Op<"store", [Poly_InStmt]> {
  let summary = "Writes an element, unless `condition` is false";
  let arguments = (ins Poly_Scalar:$value, StrAttr:$element, OptionalAttr<StrAttr>:$was, UnitAttr:$held,
                       Optional<I1>:$condition);
  let assemblyFormat = "$value `to` $element (`was` $was^)? (`if` $condition^)? attr-dict `:` type($value)";
}

def Poly_GatherOp : Poly_Op<"gather", [Poly_InStmt]> {
  let summary = "Like `poly.load`, for the element at `index` in a cell";
  let arguments = (ins StrAttr:$element, I1:$condition, I64:$index);
  let results = (outs Poly_Scalar:$result);
  let assemblyFormat = "$element `at` $index `if` $condition attr-dict `:` type($result)";
}

def Poly_ScatterOp : Poly_Op<"scatter", [Poly_InStmt]> {
  let summary = "Like `poly.store`, for the element at `index` in a cell";
  let description = [{
    With `atomic`, the name of an arith op on integers whose order does not matter, the element becomes that op of
    itself and `value`, in one step. Such updates by the same op may run at once. They are for a GPU only.
  }];
  let arguments = (ins Poly_Scalar:$value, StrAttr:$element, I1:$condition, I64:$index, OptionalAttr<StrAttr>:$atomic);
  let assemblyFormat = "$value `to` $element `at` $index `if` $condition attr-dict `:` type($value)";
}

def Poly_CallOp : Poly_Op<"call", [Poly_InStmt, SameOperandsAndResultType]> {
  let summary = "Calls a libm function, which may set errno if so marked";
  let arguments = (ins StrAttr:$callee, Variadic<Poly_Scalar>:$inputs, UnitAttr:$sets_errno);
  let results = (outs Poly_Scalar:$result);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` type($result)";
}

def Poly_MaskedCallOp : Poly_Op<"masked_call", [Poly_InStmt]> {
  let summary = "Like `poly.call`; yields zero, and calls nothing, where `condition` is false";
  let arguments = (ins StrAttr:$callee, I1:$condition, Variadic<Poly_Scalar>:$inputs, UnitAttr:$sets_errno);
  let results = (outs Poly_Scalar:$result);
  let assemblyFormat = "$callee `(` $inputs `)` `if` $condition attr-dict `:` type($inputs) `->` type($result)";
}

def Poly_BranchOp : Poly_Op<"branch", [Poly_InStmt]> {
  let summary = "Allows an instance to be skipped where `condition`, from a branch around one of its loops, is false";
  let description = [{
    `execution` maps each instance to the execution of the source's branch that leads to it. Instances with the same
    image, of any statement, compute the same `condition`. Where that is false, an instance writes only values that do
    not affect the nest's results, so it may run or not.
  }];
  let arguments = (ins I1:$condition, StrAttr:$execution);
  let assemblyFormat = "$execution `if` $condition attr-dict";
}

def Poly_DomainErrorOp : Poly_Op<"domain_error", [Poly_InStmt]> {
  let summary = "Sets errno to EDOM where `condition` is true";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "`if` $condition attr-dict";
}
