func.func @main() {
  %never_set = async.runtime.create : !async.token
  async.runtime.await %never_set : !async.token
  return
}
