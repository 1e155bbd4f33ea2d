// Puts the page together for `gigactf annotate`: the viewer's parts, and those that draw on a project.

import { addBands } from "./bands.js";
import { Browsing } from "./browsing.js";
import { addClasses } from "./classes.js";
import { addControls } from "./controls.js";
import { addCursor } from "./cursor.js";
import { addDrawing } from "./drawing.js";
import { addGuide } from "./guide.js";
import { addLegend } from "./legend.js";
import { addMarks } from "./marks.js";
import { Project } from "./project.js";
import { addReview } from "./review.js";
import { addRuns } from "./runs.js";
import { addScaleBar } from "./scale.js";
import { Stage } from "./stage.js";
import { element } from "./text.js";
import { addTools } from "./tools.js";

document.head.append(element("link", { rel: "stylesheet", href: "annotate.css" }));
const stage = new Stage();
const project = new Project(new Browsing(stage));
for (const add of [addClasses, addTools, addRuns, addReview, addMarks, addDrawing, addGuide]) add(stage, project);
for (const add of [addControls, addLegend, addBands, addScaleBar, addCursor]) add(stage);
project.follow();
