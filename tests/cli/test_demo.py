def test_the_tour_shows_every_table_and_leaves_no_file(product):
    tour = product.run("demo")
    assert "Demo board/Projects/Map the weather diaries" in tour.stdout
    assert all(name in tour.stdout for name in ("logo.svg", "site.css", "site.js", "robots"))
    assert list(product.folder.iterdir()) == []
