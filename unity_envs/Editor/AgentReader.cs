using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using MLAgentsTransfer.Core;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.Sensors.Reflection;

namespace MLAgentsTransfer.Editor
{
    /// <summary>
    /// Finds what an agent would send to a trainer. Not for Play mode, where a component that is asked for its sensors
    /// again lets go of those in use.
    /// </summary>
    public static class AgentReader
    {
        public static AgentLayout Read(Agent agent)
        {
            var behavior = agent.GetComponent<BehaviorParameters>();
            return new AgentLayout
            {
                behavior = behavior.BehaviorName,
                sensors = Names.InUnitysOrder(OwnSensors(agent, behavior).Concat(TeachersSensors(agent)), each => each.name),
                actuators = Names.InUnitysOrder(Actuators(agent, behavior), each => each.name),
            };
        }

        static IEnumerable<SensorLayout> OwnSensors(Agent agent, BehaviorParameters behavior)
        {
            var components = behavior.UseChildSensors
                ? Hierarchy.ComponentsUnder<SensorComponent>(agent.transform)
                : agent.GetComponents<SensorComponent>();
            var brain = behavior.BrainParameters;
            return Observables(agent, behavior.ObservableAttributeHandling).Select(Describe)
                .Concat(components.Where(each => !(each is TeacherSensor)).SelectMany(Describe))
                .Concat(Vector(brain.VectorObservationSize, brain.NumStackedVectorObservations));
        }

        static IEnumerable<SensorLayout> TeachersSensors(Agent agent)
        {
            if (!agent.TryGetComponent<TeacherSensor>(out var teacher) || !teacher.enabled || teacher.Problem != null)
            {
                return Enumerable.Empty<SensorLayout>();
            }
            return teacher.ParkedComponents.SelectMany(Describe).Concat(Vector(teacher.VectorSize, teacher.StackedVectors))
                .Select(each => each.Renamed(Names.ForTeacher(each.name)));
        }

        static IEnumerable<SensorLayout> Vector(int size, int stacks)
        {
            if (size > 0)
            {
                var vector = new VectorSensor(size);
                yield return Describe(stacks > 1 ? new StackingSensor(vector, stacks) : (ISensor)vector);
            }
        }

        static IEnumerable<ISensor> Observables(Agent agent, ObservableAttributeOptions handling)
        {
            if (handling == ObservableAttributeOptions.Ignore)
            {
                return Enumerable.Empty<ISensor>();
            }
            // ML-Agents has no public way to these.
            var create = typeof(ObservableAttribute).GetMethod(
                "CreateObservableSensors", BindingFlags.Static | BindingFlags.NonPublic | BindingFlags.Public,
                null, new[] { typeof(object), typeof(bool) }, null);
            if (create == null)
            {
                throw new NotSupportedException(
                    "This version of ML-Agents does not show its [Observable] sensors. For the moment, set Observable " +
                    "Attribute Handling to Ignore: the trainer matches those sensors without a map.");
            }
            var excludeInherited = handling == ObservableAttributeOptions.ExcludeInherited;
            return (IEnumerable<ISensor>)create.Invoke(null, new object[] { agent, excludeInherited });
        }

        static SensorLayout Describe(ISensor sensor)
        {
            var shape = sensor.GetObservationSpec().Shape;
            return new SensorLayout
            {
                name = sensor.GetName(),
                shape = Enumerable.Range(0, shape.Length).Select(axis => shape[axis]).ToArray(),
            };
        }

        static IEnumerable<SensorLayout> Describe(SensorComponent component)
        {
            foreach (var sensor in component.CreateSensors())
            {
                var layout = Describe(sensor);
                if (component is RayPerceptionSensorComponentBase rays)
                {
                    layout.hasRays = true;
                    layout.tags = Tags(rays.DetectableTags);
                    layout.raysPerDirection = rays.RaysPerDirection;
                    layout.degrees = rays.MaxRayDegrees;
                    layout.alternating = rays.AlternatingRayOrder;
                }
                // A subclass may give its channels any meaning.
                else if (component is GridSensorComponent grid && layout.name.EndsWith("-OneHot", StringComparison.Ordinal))
                {
                    layout.tags = Tags(grid.DetectableTags);
                }
                yield return layout;
            }
        }

        static string[] Tags(IEnumerable<string> tags) => tags?.Select(tag => tag ?? "").ToArray() ?? Array.Empty<string>();

        static IEnumerable<ActuatorLayout> Actuators(Agent agent, BehaviorParameters behavior)
        {
            var own = behavior.BrainParameters.ActionSpec;
            yield return ActuatorLayout.TheAgentsOwn(own.NumContinuousActions, own.BranchSizes ?? Array.Empty<int>());
            var components = behavior.UseChildActuators
                ? Hierarchy.ComponentsUnder<ActuatorComponent>(agent.transform)
                : agent.GetComponents<ActuatorComponent>();
            foreach (var component in components)
            {
                var inputActuator = InputActuatorClass(component.GetType());
                var actuators = inputActuator != null
                    ? new[] { Describe(ActuatorLayout.InputSystemName, PresentActions(component, inputActuator)) }
                    : component.CreateActuators().Select(each => Describe(each.Name, each.ActionSpec));
                foreach (var actuator in actuators)
                {
                    yield return actuator;
                }
            }
        }

        /// <summary>
        /// Creating its actuators adds a device to the Input System, which only leaving Play mode removes. It is known by
        /// name, since a project without the Input System lacks the class.
        /// </summary>
        static Type InputActuatorClass(Type type) =>
            type == null || type.Name == "InputActuatorComponent" ? type : InputActuatorClass(type.BaseType);

        /// <summary>
        /// It keeps its actions and its asset from when it was first asked, and looks again only if it has none.
        /// ML-Agents has no public way to clear them.
        /// </summary>
        static ActionSpec PresentActions(ActuatorComponent component, Type inputActuator)
        {
            FieldInfo Field(string name) =>
                inputActuator.GetField(name, BindingFlags.Instance | BindingFlags.NonPublic) ?? throw new NotSupportedException(
                    "This version of ML-Agents does not show an Input Actuator's present actions. Write the action_map " +
                    "yourself, and remove that component while you use this menu.");

            Field("m_InputAsset").SetValue(component, null);
            Field("m_ActionSpec").SetValue(component, default(ActionSpec));
            return component.ActionSpec;
        }

        static ActuatorLayout Describe(string name, ActionSpec actions) => new ActuatorLayout
        {
            name = name,
            continuous = actions.NumContinuousActions,
            branches = actions.BranchSizes ?? Array.Empty<int>(),
        };
    }
}
