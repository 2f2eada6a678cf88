document.documentElement.dataset.scripted = "true";
