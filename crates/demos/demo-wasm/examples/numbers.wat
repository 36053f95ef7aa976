(module
  (memory 1)

  (func $factorial (export "factorial") (param $n i64) (result i64)
    (if (result i64) (i64.eqz (local.get $n))
      (then (i64.const 1))
      (else (i64.mul (local.get $n) (call $factorial (i64.sub (local.get $n) (i64.const 1)))))))

  (func (export "divide") (param $a i32) (param $b i32) (result i32 i32)
    (i32.div_s (local.get $a) (local.get $b))
    (i32.rem_s (local.get $a) (local.get $b)))

  (func (export "length") (param $x f32) (param $y f32) (result f32) (local $v v128)
    (local.set $v (f32x4.replace_lane 1 (f32x4.splat (local.get $x)) (local.get $y)))
    (local.set $v (f32x4.mul (local.get $v) (local.get $v)))
    (f32.sqrt (f32.add (f32x4.extract_lane 0 (local.get $v)) (f32x4.extract_lane 1 (local.get $v)))))

  (func (export "peek") (param $address i32) (result i32)
    (i32.load8_u (local.get $address))))
