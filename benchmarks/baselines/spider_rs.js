// Prints the URLs that spider-rs finds on a site. It keeps no page, and chooses its own connections.
// Usage: node spider_rs.js URL
const { Website } = require("@spider-rs/spider-rs");

const site = new Website(process.argv[2]).build();
site.crawl().then(() => console.log(site.getLinks().join("\n")));
