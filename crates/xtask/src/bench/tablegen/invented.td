include "llvm/Target/Target.td"
def Info : InstrInfo;
def Invented : Target { let InstructionSet = Info; }
foreach number = 0...31 in def R#number : Register<"r"#number>;
def GPR : RegisterClass<"Invented", [i32], 32, (sequence "R%u", 0, 31)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;
def imm5 : Operand<i32> { let DecoderMethod = "decodeImm5"; }
foreach number = 0...7 in {
  def Feature#number : SubtargetFeature<"f"#number, "F"#number, "true", "">;
  def Has#number : Predicate<"">, AssemblerPredicate<(all_of !cast<SubtargetFeature>("Feature"#number))>;
}
class Op<bits<15> operation, bits<2> form, string name, DAGOperand last> : Instruction {
  let Namespace = "Invented";
  let Size = 4;
  let OutOperandList = (outs GPR:$d);
  let InOperandList = (ins GPR:$a, last:$b);
  let AsmString = !tolower(name) # !if(form{1}, ".w", "") # " $d, $a, $b";
  bits<5> d;
  bits<5> a;
  bits<5> b;
  bits<32> Inst = {operation{14...6}, b, a, form, d, operation{5...0}};
}
multiclass Family<bits<15> operation> {
  foreach wide = [0, 1] in {
    def rr#wide : Op<operation, !mul(wide, 2), NAME, GPR>;
    def ri#wide : Op<operation, !add(!mul(wide, 2), 1), NAME, imm5>;
  }
}
