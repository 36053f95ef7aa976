;; Has the module of sql.js answer a query. Its exports have minified names.
(module
  (import "sqlite" "O" (memory 1))
  (import "sqlite" "P" (func $construct))
  (import "sqlite" "La" (func $malloc (param i32) (result i32)))
  (import "sqlite" "Ka" (func $open (param i32 i32) (result i32)))
  (import "sqlite" "X" (func $exec (param i32 i32 i32 i32 i32) (result i32)))
  (import "sqlite" "U" (func $prepare (param i32 i32 i32 i32 i32) (result i32)))
  (import "sqlite" "V" (func $step (param i32) (result i32)))
  (import "sqlite" "wa" (func $column_double (param i32 i32) (result f64)))

  (data $name ":memory:\00")
  (data $script
    "CREATE TABLE t(n INTEGER PRIMARY KEY, square TEXT); CREATE INDEX i ON t(square);"
    "WITH RECURSIVE c(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM c WHERE n < 500)"
    "INSERT INTO t SELECT n, printf('%d', n * n) FROM c;"
    "DELETE FROM t WHERE EXISTS (SELECT 1 FROM t d WHERE d.n < 23 AND d.n < t.n AND t.n % d.n = 0)"
    "\00")
  (data $query
    "SELECT sum(n * place) / 4.0 FROM (SELECT n, row_number() OVER (ORDER BY square) place "
    "FROM t WHERE square LIKE '%9')\00")

  (func $expect (param i32 i32) (if (i32.ne (local.get 0) (local.get 1)) (then unreachable)))

  (func (export "answer") (result f64) (local $out i32) (local $text i32) (local $db i32)
    (call $construct)
    (local.set $out (call $malloc (i32.const 4)))
    (local.set $text (call $malloc (i32.const 1024)))

    (memory.init $name (local.get $text) (i32.const 0) (i32.const 9))
    (call $expect (i32.const 0) (call $open (local.get $text) (local.get $out)))
    (local.set $db (i32.load (local.get $out)))

    (memory.init $script (local.get $text) (i32.const 0) (i32.const 302))
    (call $expect (i32.const 0)
      (call $exec (local.get $db) (local.get $text) (i32.const 0) (i32.const 0) (i32.const 0)))

    (memory.init $query (local.get $text) (i32.const 0) (i32.const 117))
    (call $expect (i32.const 0)
      (call $prepare (local.get $db) (local.get $text) (i32.const -1) (local.get $out) (i32.const 0)))
    ;; SQLITE_ROW
    (call $expect (i32.const 100) (call $step (i32.load (local.get $out))))
    (call $column_double (i32.load (local.get $out)) (i32.const 0))))
