// Quarto's search ranks by wording alone. Put the chapters first, unless the query is a name from the library.
addEventListener("DOMContentLoaded", () => {
  const search = Fuse.prototype.search;
  Fuse.prototype.search = function (query, options) {
    const isName = /.[A-Z_.]/.test(query);
    const rank = ({item: {href, title}}) => {
      if (href.startsWith("api/")) return isName && title.includes(query) ? 0 : 4;
      if (/^[0-7]_/.test(href)) return title.toLowerCase().includes(query.toLowerCase()) ? 1 : 2;
      return href.startsWith("reference/") ? 5 : 3;
    };
    return search.call(this, query).sort((a, b) => rank(a) - rank(b)).slice(0, options.limit);
  };
});
