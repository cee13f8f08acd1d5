#ifndef SAMPLE
#define SAMPLE
/* A toy /* nested */ machine. */
deftype Nibble = bits<4>;
def ins;
def set;

class Register<int number, list<string> aliases = []> {
  Nibble Encoding = number;
  string Names = !interleave(!listconcat([!tolower(NAME)], aliases), "/");
}
defset list<Register> Registers = {
  foreach i = 0...2 in def R#i : Register<i>;
  def SP : Register<15, aliases = ["stack"]>;
}

class Factorial<int n> {
  int value = !if(!le(n, 1), 1, !mul(n, Factorial<!sub(n, 1)>.value));
}

class Inst<Nibble opcode, string mnemonic, dag inputs> {
  field bits<12> Word;
  Nibble rd;
  let Word{11...8} = opcode;
  let Word{3-0} = rd;
  dag Operands = !con((ins R0:$rd), inputs);
  defvar count = !size(Operands);
  string Assembly = !foldl(mnemonic, !range(count), text, i, text # " $" # !getdagname(Operands, i));
  bit IsWide = false;
  int Cost = !cond(IsWide : Factorial<3>.value, true : count);
  list<Register> Uses = !filter(r, Registers, !eq(r.Encoding, opcode));
  code Hook = [{ return true; }];
  assert !lt(count, 4), NAME # " has too many operands";
}
class Commutes { bit IsCommutable = 1; }

multiclass Binary<Nibble opcode, bit wide = 0> {
  def rr : Inst<opcode, !tolower(NAME), (ins R1:$rs)>;
  if wide then
    let IsWide = 1, Word<7-4> = 0b1010 in
    def ri : Inst<opcode, !substr(NAME, 0, 2), (ins SP:$imm)>;
  else {
    def : Commutes;
  }
}
multiclass Twice<Nibble opcode> : Binary<opcode, 1> {
  defm W : Binary<{opcode{2...0}, 1}, wide = 1>;
}
defm ADD : Twice<1>, Commutes;
defm SUB : Binary<2>;

def Summary {
  list<Inst> All = !instances<Inst>("^ADD.*r$");
  list<int> Costs = !foreach(inst, [ADDrr, ADDWri], !shl(inst.Cost, 0x2))[1, 0];
  dag Pattern = !setdagarg((set:$root [1, 2], $x), "x", !cast<Register>("R" # 2));
  bit Known = !and(!exists<Inst>("ADDri"), !isa<Commutes>(ADDri), !match("a1", "[a-z][0-9]"));
}
#endif
