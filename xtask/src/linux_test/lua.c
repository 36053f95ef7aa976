/* Runs the Lua script on standard input, with the arguments as `...`. */

#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int count, char **arguments) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int failed = luaL_loadfile(lua, NULL);
    if (!failed) {
        luaL_checkstack(lua, count, "too many arguments");
        for (int index = 1; index < count; index++)
            lua_pushstring(lua, arguments[index]);
        failed = lua_pcall(lua, count - 1, 0, 0);
    }
    if (failed)
        fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return failed != 0;
}
