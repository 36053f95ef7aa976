/* Runs the first argument as a Lua script. */

#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int count, char **arguments) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int failed = count != 2 || luaL_dostring(lua, arguments[1]);
    if (failed)
        fprintf(stderr, "%s\n", count == 2 ? lua_tostring(lua, -1) : "give one script");
    lua_close(lua);
    return failed;
}
