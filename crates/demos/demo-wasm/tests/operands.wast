;; What the compiler puts off or fuses, where the specification's tests seldom look.
(module
  (memory 1)
  (data (i32.const 0) "\00\01\02\03\04\05\06\07\08\09\0a\0b\0c\0d\0e\0f")
  (func $pair (result i32 i32) (i32.const 1) (i32.const 2))

  ;; A local changes while its old value is on the stack.
  (func (export "set") (param i32) (result i32 i32)
    (local.get 0) (local.tee 0 (i32.add (local.get 0) (i32.const 1))))
  (func (export "set-on-one-path") (param i32 i32) (result i32 i32)
    (local.get 0) (if (local.get 1) (then (local.set 0 (i32.const 9)))) (local.get 0))
  (func (export "set-after-branch") (param i32 i32) (result i32 i32)
    (block (result i32) (local.get 0) (br_if 0 (local.get 1)) (local.set 0 (i32.const 9)))
    (local.get 0))
  (func (export "set-wrapped") (param i64) (result i64)
    (i32.wrap_i64 (local.get 0)) (local.set 0 (i64.const 0)) (i64.extend_i32_u))
  (func (export "set-last-result") (result i32 i32) (local i32)
    (call $pair) (local.set 0) (local.get 0))
  (func (export "set-condition") (param i32) (result i32 i32)
    (local.get 0)
    (local.tee 0 (select (i32.const 7) (i32.const 0) (i32.lt_s (local.get 0) (i32.const 5)))))
  (func (export "set-deep") (param i32) (result i32)
    local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0
    local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0
    local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0
    (local.set 0 (i32.const 0))
    i32.add i32.add i32.add i32.add i32.add i32.add i32.add i32.add i32.add i32.add
    i32.add i32.add i32.add i32.add i32.add i32.add i32.add i32.add i32.add)

  ;; A result goes into the local of an operand.
  (func (export "into-divisor") (param i32 i32) (result i32)
    (local.tee 1 (i32.rem_s (local.get 0) (local.get 1))))
  (func (export "into-vector") (param v128 v128) (result v128)
    (local.tee 1 (i64x2.mul (local.get 0) (local.get 1))))

  ;; The sum of the memory's address and a local is shared.
  (func (export "pointer-changes") (param i32) (result i32 i32)
    (local.set 0 (i32.load8_u offset=2 (local.get 0)))
    (local.get 0) (i32.load8_u offset=3 (local.get 0)))
  (func (export "pointer-in-loop") (param i32) (result i32) (local i32)
    (local.set 1 (i32.load8_u offset=1 (local.get 0)))
    (loop
      (local.set 1 (i32.add (local.get 1) (i32.load8_u offset=1 (local.get 0))))
      (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (local.get 1))
  (func (export "pointer-wrapped") (param i64) (result i32)
    (i32.load8_u offset=1 (i32.wrap_i64 (local.get 0))))

  ;; Two operators become one instruction.
  (func (export "shifted") (param i32 i32) (result i32)
    (i32.sub (local.get 0) (i32.shr_s (local.get 1) (i32.const 33))))
  (func (export "product") (param i64 i64) (result i64)
    (i64.sub (i64.const 100) (i64.mul (local.get 0) (local.get 1))))
  (func (export "bit") (param i32) (result i32 i32)
    (if (result i32) (i32.and (i32.const 0x80000000) (local.get 0))
      (then (i32.const 1)) (else (i32.const 0)))
    (i32.eqz (i32.and (local.get 0) (i32.const 0))))
  (func (export "constant-first") (param i32) (result i32)
    (i32.lt_u (i32.const 3) (local.get 0)))
  (func (export "not-less") (param f32) (result i32)
    (i32.eqz (f32.lt (local.get 0) (f32.const 1))))
  (func (export "constants") (param i32) (result i32 i32 i32 i32 i32 i32)
    (i32.div_s (local.get 0) (i32.const 7)) (i32.rem_s (local.get 0) (i32.const 8))
    (i32.div_u (local.get 0) (i32.const 16)) (i32.rem_u (local.get 0) (i32.const 10))
    (i32.rotl (local.get 0) (i32.const 36)) (i32.shl (local.get 0) (i32.const -31)))

  ;; A loop's parameters trade places.
  (func (export "fibonacci") (param i32) (result i32) (local i32 i32)
    (i32.const 0) (i32.const 1)
    (loop (param i32 i32) (result i32 i32)
      (local.set 2) (local.set 1) (local.get 2) (i32.add (local.get 1) (local.get 2))
      (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (drop))

  ;; Rust runs with less and less stack.
  (func $deeper (export "builtins-in-recursion")
    (memory.fill (i32.const 64) (i32.const 1) (i32.const 8))
    (call $deeper)))

(assert_return (invoke "set" (i32.const 4)) (i32.const 4) (i32.const 5))
(assert_return (invoke "set-on-one-path" (i32.const 4) (i32.const 0)) (i32.const 4) (i32.const 4))
(assert_return (invoke "set-on-one-path" (i32.const 4) (i32.const 1)) (i32.const 4) (i32.const 9))
(assert_return (invoke "set-after-branch" (i32.const 4) (i32.const 0)) (i32.const 4) (i32.const 9))
(assert_return (invoke "set-after-branch" (i32.const 4) (i32.const 1)) (i32.const 4) (i32.const 4))
(assert_return (invoke "set-wrapped" (i64.const 0x7_8000_0001)) (i64.const 0x8000_0001))
(assert_return (invoke "set-last-result") (i32.const 1) (i32.const 2))
(assert_return (invoke "set-condition" (i32.const 4)) (i32.const 4) (i32.const 7))
(assert_return (invoke "set-condition" (i32.const 5)) (i32.const 5) (i32.const 0))
(assert_return (invoke "set-deep" (i32.const 3)) (i32.const 60))
(assert_return (invoke "into-divisor" (i32.const -17) (i32.const 5)) (i32.const -2))
(assert_return
  (invoke "into-vector" (v128.const i64x2 0x1_0000_0002 -3) (v128.const i64x2 0x3_0000_0004 5))
  (v128.const i64x2 0xa_0000_0008 -15))
(assert_return (invoke "pointer-changes" (i32.const 1)) (i32.const 3) (i32.const 6))
(assert_return (invoke "pointer-in-loop" (i32.const 3)) (i32.const 13))
(assert_return (invoke "pointer-wrapped" (i64.const -4294967292)) (i32.const 5))
(assert_return (invoke "shifted" (i32.const 10) (i32.const -8)) (i32.const 14))
(assert_return (invoke "product" (i64.const 6) (i64.const 7)) (i64.const 58))
(assert_return (invoke "bit" (i32.const -1)) (i32.const 1) (i32.const 1))
(assert_return (invoke "bit" (i32.const 1)) (i32.const 0) (i32.const 1))
(assert_return (invoke "constant-first" (i32.const 3)) (i32.const 0))
(assert_return (invoke "constant-first" (i32.const -1)) (i32.const 1))
(assert_return (invoke "not-less" (f32.const nan)) (i32.const 1))
(assert_return (invoke "not-less" (f32.const 0)) (i32.const 0))
(assert_return (invoke "constants" (i32.const -23))
  (i32.const -3) (i32.const -7) (i32.const 0x0fff_fffe) (i32.const 3)
  (i32.const 0xffff_fe9f) (i32.const -46))
(assert_return (invoke "fibonacci" (i32.const 10)) (i32.const 55))
(assert_exhaustion (invoke "builtins-in-recursion") "call stack exhausted")
